"""The text tower: from a text to a unit vector."""

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

from regio_indexer.arrays import Floats
from regio_indexer.inference.checkpoint import Tower

TOKENIZER_FILE = "tokenizer.json"
PAD_TOKEN_ID, END_TOKEN_ID = 0, 1


class TextEncoder:
    """Thread-safe."""

    def __init__(self, tower: Tower, session: InferenceSession) -> None:
        self._tower, self._session = tower, session
        self._tokenizer = Tokenizer.from_file(tower.directory / TOKENIZER_FILE).compile()

    def tokenize_text(self, text: str) -> list[int]:
        """Lowercase `text`, as in training, and tokenize it. "<eos>" is treated as plain text."""
        encoding = self._tokenizer.encode(
            text.lower(), add_special_tokens=False, encode_special_tokens=True, padding=None
        )
        return list(encoding.ids)

    def embed_text(self, text: str) -> Floats:
        """Return the unit vector of `text`, truncated to the model's maximum length."""
        length = self._session.get_inputs()[0].shape[0]
        token_ids = [*self.tokenize_text(text)[: length - 1], END_TOKEN_ID]
        padded = np.pad(token_ids, (0, length - len(token_ids)), constant_values=PAD_TOKEN_ID)
        tokens = self._tower.read_rows("embeddings.token_embedding.weight", padded)
        vector: Floats = self._session.run(None, {"tokens": tokens})[0][0]
        return vector
