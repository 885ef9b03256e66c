"""Analysis that runs in the background after the first pass."""
