"""OWL-ViT's checkpoint, and its two towers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from onnxruntime import InferenceSession
from PIL import Image
from tokenizers import CompiledTokenizer, Regex, Tokenizer, models, pre_tokenizers

from regio_indexer.arrays import Floats, Pixels, normalise_l2
from regio_indexer.inference.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Tower
from regio_indexer.inference.hub import HubCheckpoint
from regio_indexer.inference.model import OnnxModel
from regio_indexer.inference.sessions import Precision

if TYPE_CHECKING:
    from onnx import ModelProto

VOCABULARY_FILE, MERGES_FILE = "vocab.json", "merges.txt"
# CLIP's pattern, restricted to ASCII.
PRETOKENIZER_PATTERN = r"'(?:s|t|re|ve|m|ll|d)|[a-z]+|[0-9]|[!-/:-@\[-`{-~]+"
START_TOKEN_OFFSET, END_TOKEN_OFFSET = -2, -1  # the vocabulary's last two tokens


@dataclass(frozen=True)
class Proposals:
    """One proposal per patch. A text's logit is (its cosine with the embedding + shift) x scale."""

    boxes: Floats  # (patches, 4): x0, y0, x1, y1, as fractions of the photo
    embeddings: Floats  # (patches, width), of unit length
    shifts: Floats  # (patches,)
    scales: Floats  # (patches,)


class OwlVit(OnnxModel):
    checkpoint = HubCheckpoint(
        name="OWL-ViT",
        role="detector",
        repository="google/owlvit-base-patch32",
        revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
        fingerprint="1cc372d3a6fb",
        files=(CONFIG_FILE, VOCABULARY_FILE, MERGES_FILE, WEIGHTS_FILE),
        fallback_hint="or go without objects",
    )
    graph_names = "pictures", "text"
    max_batch_size = 12

    def propose_boxes(self, pixels: Pixels) -> Proposals:
        side = self.runner.shapes["pixels"][0]
        # Use Pillow, as in training. OpenCV's cubic kernel differs, and shifts logits by 0.5.
        square = Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC)
        outputs = self.runner.run([np.asarray(square)], ("boxes", "embeddings", "shifts", "scales"))
        boxes, embeddings, shifts, scales = (output[0] for output in outputs)
        centres, half_sizes = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.hstack([centres - half_sizes, centres + half_sizes]).clip(0, 1)
        return Proposals(corners, normalise_l2(embeddings), shifts[:, 0], scales[:, 0])

    def embed_text(self, text: str) -> Floats:
        """Return the unit vector of the English `text`, truncated to the model's maximum length."""
        text_ids = self._tokenizer.encode(text.lower(), add_special_tokens=False).ids
        tower, table = self._open_tower("text"), "embeddings.token_embedding.weight"
        positions = tower["embeddings.position_embedding.weight"]
        vocab_size = tower.config["vocab_size"]
        token_ids = np.array(
            [
                vocab_size + START_TOKEN_OFFSET,
                *text_ids[: len(positions) - 2],
                vocab_size + END_TOKEN_OFFSET,
            ]
        )
        tokens = tower.read_rows(table, token_ids) + positions[: len(token_ids)]
        vector: Floats = self._text_session.run(None, {"tokens": tokens})[0][0]
        return vector

    def build_graph(self, graph_name: str, precision: Precision) -> "ModelProto":
        from regio_indexer.owlvit import graphs

        tower = self._open_tower("text" if graph_name == "text" else "vision")
        graph: ModelProto = getattr(graphs, f"build_{graph_name}_graph")(tower, precision)
        return graph

    def _open_tower(self, modality: str) -> Tower:
        return Tower(self.resolve_directory(), modality, "owlvit.")

    @cached_property
    def _tokenizer(self) -> CompiledTokenizer:
        directory = self.resolve_directory()
        tokenizer = Tokenizer(
            models.BPE(
                directory / VOCABULARY_FILE, directory / MERGES_FILE, end_of_word_suffix="</w>"
            )
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Split(
            Regex(PRETOKENIZER_PATTERN), "removed", invert=True
        )
        return tokenizer.compile()

    @cached_property
    def _text_session(self) -> InferenceSession:
        return self.create_session("text")
