"""gRPC, authentication and dispatch. `handlers` has one module for each service."""
