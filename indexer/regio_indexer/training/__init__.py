"""Converts labelled photos into training examples."""
