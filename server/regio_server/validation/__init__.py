"""Validation of class names and metadata, shared by several features."""
