"""Feature extraction for regions and whole photos."""
