"""The versioned gRPC contract and its generated stubs."""
