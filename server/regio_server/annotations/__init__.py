"""Reading the labels of photos, and summaries of a collection."""
