"""State shared by all requests, and the context of one request."""
