"""SigLIP 2's checkpoint, and its two towers."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from onnxruntime import InferenceSession

from regio_indexer.arrays import Floats, Pixels
from regio_indexer.inference.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Tower
from regio_indexer.inference.hub import HubCheckpoint
from regio_indexer.inference.model import OnnxModel
from regio_indexer.inference.sessions import Precision
from regio_indexer.siglip import text, vision

if TYPE_CHECKING:
    from onnx import ModelProto


class Siglip(OnnxModel):
    checkpoint = HubCheckpoint(
        name="SigLIP 2",
        role="model",
        repository="google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        fingerprint="289307123229",
        files=(CONFIG_FILE, text.TOKENIZER_FILE, WEIGHTS_FILE),
        fallback_hint="or use `--profile classic`, which needs no model",
    )
    graph_names = "pictures", "head", "text"
    max_batch_size = 32

    def encode_patches(self, pixels: Pixels) -> vision.PatchFeatures:
        return vision.encode_images(self.runner, [pixels], ("early", "logits", "values"))[0]

    def encode_tiles(self, tiles: Sequence[Pixels]) -> list[vision.PatchFeatures]:
        """Encode `tiles` in one request, without the early tokens that only segmentation uses."""
        return vision.encode_images(self.runner, tiles, ("logits", "values"))

    def project_pooled(self, pooled: Floats) -> Floats:
        """Project (rows, width) `pooled` values to unit vectors."""
        vectors: Floats = self._head_session.run(None, {"pooled": pooled.astype(np.float32)})[0]
        return vectors

    def embed_image(self, pixels: Pixels) -> Floats:
        """Return the unit embedding of the whole image."""
        vector: Floats = self.project_pooled(self.encode_patches(pixels).pooled[None])[0]
        return vector

    @cached_property
    def text_encoder(self) -> text.TextEncoder:
        return text.TextEncoder(
            Tower(self.resolve_directory(), "text"), self.create_session("text")
        )

    def build_graph(self, graph_name: str, precision: Precision) -> "ModelProto":
        from regio_indexer.siglip import graphs

        tower = Tower(self.resolve_directory(), "text" if graph_name == "text" else "vision")
        graph: ModelProto = getattr(graphs, f"build_{graph_name}_graph")(tower, precision)
        return graph

    @cached_property
    def _head_session(self) -> InferenceSession:
        return self.create_session("head")
