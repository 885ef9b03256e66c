"""Jobs that run without a request: the detection stage, relabelling and maintenance."""
