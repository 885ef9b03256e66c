"""Similarity metrics for regions and photos."""
