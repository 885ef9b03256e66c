"""Class probabilities from descriptors."""
