"""The gRPC connection, its retries and its timeouts."""
