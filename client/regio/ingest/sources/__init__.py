"""Where files are read from: a local directory or a bucket."""
