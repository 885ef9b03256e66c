"""Readers for the training data sets that labelling tools export, one module per format."""
