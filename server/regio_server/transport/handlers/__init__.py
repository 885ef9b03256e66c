"""RPC handlers, shared by gRPC and HTTP. Each converts messages and calls the implementation."""
