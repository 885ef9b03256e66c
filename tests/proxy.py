"""A TCP proxy on loopback whose connections can be dropped."""

import socket
import threading
from contextlib import suppress


class TcpProxy:
    def __init__(self, port):
        self._upstream_port, self._sockets = port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._listener.getsockname())
        self.connection_count = 0
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def drop_connections(self):
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as open_socket:
                open_socket.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.drop_connections()

    def _accept_connections(self):
        with suppress(OSError):
            while downstream := self._listener.accept()[0]:
                upstream = socket.create_connection(("127.0.0.1", self._upstream_port))
                self._sockets += [downstream, upstream]
                self.connection_count += 1
                for socket_pair in ((downstream, upstream), (upstream, downstream)):
                    threading.Thread(target=_forward_bytes, args=socket_pair, daemon=True).start()


def _forward_bytes(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
