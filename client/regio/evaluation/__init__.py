"""Measuring search and detection quality against ground truth."""
