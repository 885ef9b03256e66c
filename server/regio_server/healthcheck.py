"""Container health check: exit with 0 if the local HTTP port is healthy, with or without TLS.

python -m regio_server.healthcheck [PORT]
"""

import ssl
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

HOST, PORT = "127.0.0.1", 7341


def is_healthy(port: int) -> bool:
    # Skip verification: the certificate is for the public host name, and no secret is sent.
    tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls_context.check_hostname, tls_context.verify_mode = False, ssl.CERT_NONE
    for connection in (
        HTTPConnection(HOST, port),
        HTTPSConnection(HOST, port, context=tls_context),
    ):
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    return False


if __name__ == "__main__":
    sys.exit(not is_healthy(int(sys.argv[1]) if sys.argv[1:] else PORT))
