"""Matching sidecar files to their photos."""
