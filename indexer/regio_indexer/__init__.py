"""Computes regions, labels and ACPVs from pixels, and writes them to the database in bulk."""

import os

# ONNX Runtime and Hugging Face's hub and Xet clients send telemetry unless these variables are set
# at import time. Every process that uses them, on any machine, imports this package first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
