"""Starting and stopping the server process, and its resource limits."""
