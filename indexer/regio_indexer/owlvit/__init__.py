"""OWL-ViT (Minderer et al., 2022): a box and an open-vocabulary embedding for each patch."""
