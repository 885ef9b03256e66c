"""Duplicate photos: listing near-duplicates, and collapsing identical files into one hit."""
