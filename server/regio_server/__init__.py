"""Recall, matching, spatial queries and feedback; the gRPC services; the web page."""
