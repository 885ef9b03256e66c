"""Reading a checkpoint in the layout of the transformers library."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from regio_indexer.arrays import Floats, Integers

CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"

# config.json omits values that equal the library's defaults. These are the defaults for SigLIP.
DEFAULT_CONFIG = {
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}


@dataclass(frozen=True)
class Tower:
    """The "vision" or the "text" encoder of a checkpoint.

    The file is memory-mapped separately for each read, so that none of it stays resident.
    """

    directory: Path
    modality: str
    prefix: str = ""  # common prefix of the tensor names of both towers

    def __getitem__(self, name: str) -> Floats:
        """Read the tensor `name` as float32. A leading slash selects a tensor outside the tower."""
        with safe_open(self.directory / WEIGHTS_FILE, "numpy") as file:
            return np.asarray(file.get_tensor(self._qualify_name(name)), np.float32)

    def read_rows(self, name: str, indices: Integers) -> Floats:
        """Return `self[name][indices]`, reading only those rows."""
        unique_indices, inverse = np.unique(indices, return_inverse=True)
        with safe_open(self.directory / WEIGHTS_FILE, "numpy") as file:
            table = file.get_slice(self._qualify_name(name))
            rows = np.concatenate([table[row : row + 1] for row in unique_indices.tolist()])
        return np.asarray(rows[inverse], np.float32)

    @property
    def layer_count(self) -> int:
        with safe_open(self.directory / WEIGHTS_FILE, "numpy") as file:
            names = file.keys()
        return sum(
            name.startswith(self._qualify_name("")) and "layer_norm1.bias" in name for name in names
        )

    @property
    def head_count(self) -> int:
        return int(self.config["num_attention_heads"])

    @cached_property
    def config(self) -> dict[str, Any]:
        return DEFAULT_CONFIG | dict(
            json.loads((self.directory / CONFIG_FILE).read_bytes())[f"{self.modality}_config"]
        )

    def _qualify_name(self, name: str) -> str:
        return name[1:] if name.startswith("/") else f"{self.prefix}{self.modality}_model.{name}"
