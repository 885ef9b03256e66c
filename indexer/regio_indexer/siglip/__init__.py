"""SigLIP 2 (Tschannen et al., 2025), run by ONNX Runtime directly from its checkpoint."""
