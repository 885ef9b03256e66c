"""From class probabilities to labels and ACPVs."""
