"""Similarity of photos and regions to an example, or to a query fitted to relevance marks."""
