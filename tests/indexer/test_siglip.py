"""The ONNX graphs against a NumPy reference of SigLIP, and the real model if it is available."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.special import softmax
from skimage import data as samples

from regio_indexer.errors import ModelError
from regio_indexer.inference import cache, hub
from regio_indexer.inference.graph import quantise_weights
from regio_indexer.siglip import vision
from regio_indexer.siglip.model import Siglip
from tests.tiny_model import CONTEXT_LENGTH, GRID_SIZE, HEAD_COUNT, LAYER_COUNT, PATCH_SIZE, TOKENS


class ReferenceSiglip:
    def __init__(self, directory, tower):
        weights = load_file(directory / "model.safetensors")
        self.w = {name.removeprefix(f"{tower}_model."): w for name, w in weights.items()}

    def linear(self, x, name):
        return x @ self.w[f"{name}weight"].T + self.w[f"{name}bias"]

    def norm(self, x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def mlp(self, x, name):
        x = self.linear(x, f"{name}.mlp.fc1.")
        x = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
        return self.linear(x, f"{name}.mlp.fc2.")

    def attend(self, q, k, v):
        heads = zip(*(np.split(matrix, HEAD_COUNT, axis=1) for matrix in (q, k, v)), strict=True)
        return np.hstack([softmax(a @ b.T / np.sqrt(a.shape[1]), axis=1) @ c for a, b, c in heads])

    def encode(self, x):
        x = x + self.w["embeddings.position_embedding.weight"]
        for layer in (f"encoder.layers.{index}" for index in range(LAYER_COUNT)):
            y = self.norm(x, f"{layer}.layer_norm1")
            y = self.attend(*(self.linear(y, f"{layer}.self_attn.{r}_proj.") for r in "qkv"))
            x = x + self.linear(y, f"{layer}.self_attn.out_proj.")
            x = x + self.mlp(self.norm(x, f"{layer}.layer_norm2"), layer)
        return x

    def embed_image(self, pixels):
        patches = pixels.reshape(GRID_SIZE, PATCH_SIZE, GRID_SIZE, PATCH_SIZE, 3) / 127.5 - 1
        x = np.einsum("yaxbc,wcab->yxw", patches, self.w["embeddings.patch_embedding.weight"])
        x = x.reshape(GRID_SIZE * GRID_SIZE, -1) + self.w["embeddings.patch_embedding.bias"]
        x = self.norm(self.encode(x), "post_layernorm")
        q = np.split(self.linear(self.w["head.probe"][0], "head.attention.in_proj_"), 3, axis=1)[0]
        _, k, v = np.split(self.linear(x, "head.attention.in_proj_"), 3, axis=1)
        x = self.linear(self.attend(q, k, v), "head.attention.out_proj.")
        return (x + self.mlp(self.norm(x, "head.layernorm"), "head"))[0]

    def embed_tokens(self, token_ids):
        x = self.encode(self.w["embeddings.token_embedding.weight"][token_ids])
        return self.linear(self.norm(x[-1], "final_layer_norm"), "head.")


def compute_cosine(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def embed_float32(model, pixels):
    session = Siglip(model.resolve_directory(), "cpu", int8=False).create_session("plain")
    return session.run(None, {"pixels": pixels / np.float32(127.5) - 1})[0][0]


def test_vision_graphs_match_reference(siglip_checkpoint):
    side, model = GRID_SIZE * PATCH_SIZE, Siglip(siglip_checkpoint, "cpu")
    pixels = vision.resize_image(samples.astronaut(), side, side)
    expected = ReferenceSiglip(siglip_checkpoint, "vision").embed_image(pixels)
    assert compute_cosine(embed_float32(model, pixels), expected) > 0.99999
    assert compute_cosine(model.embed_image(pixels), expected) > 0.995


def test_text_is_lowercased_terminated_and_padded(siglip_checkpoint):
    token_ids = [TOKENS.index(letter) for letter in "red bus"] + [1]
    expected = ReferenceSiglip(siglip_checkpoint, "text").embed_tokens(
        np.pad(token_ids, (0, CONTEXT_LENGTH - len(token_ids)))
    )
    encoder = Siglip(siglip_checkpoint, "cpu").text_encoder
    assert compute_cosine(encoder.embed_text("Red BUS"), expected) > 0.995
    assert np.array_equal(
        encoder.embed_text("a" * 500), encoder.embed_text("a" * (CONTEXT_LENGTH - 1))
    )


@given(st.integers(0, 2**32 - 1))
def test_two_neighbouring_weights_cannot_saturate_16_bits(seed):
    weight = np.random.default_rng(seed).standard_cauchy((16, 5)).astype(np.float32)
    codes, step = quantise_weights(weight)
    assert 255 * np.abs(codes[0::2].astype(int) + codes[1::2]).max() < 2**15
    assert (np.abs(codes * step - weight) <= 0.501 * step).all()


@pytest.mark.parametrize("shape", [(100, 150), (2000, 40), (40, 2000), (1, 1)])
def test_layout_maps_patches_to_image_positions(shape):
    rows, columns = np.indices(shape)
    pixels = np.dstack([255 * rows / shape[0], 255 * columns / shape[1], 0 * rows]).astype(np.uint8)
    square, layout = vision.tile_strip(pixels, 224, 14)
    patches = square.reshape(14, 16, 14, 16, 3).mean(axis=(1, 3)).reshape(196, 3)[layout]
    assert (np.diff(patches[..., 0], axis=0) >= 0).all()
    assert (np.diff(patches[..., 1], axis=1) >= 0).all()
    assert max(shape) / min(shape) < 3 or max(layout.shape) > 14


def test_cached_file_is_written_atomically_and_once(tmp_path):
    def fail(file):
        file.write(b"half")
        raise KeyboardInterrupt

    def write(file):
        writes.append(file.write(b"whole"))

    path, writes = tmp_path / "graph", []
    with pytest.raises(KeyboardInterrupt):
        cache.ensure_file(path, fail)
    assert not path.exists()
    threads = [threading.Thread(target=cache.ensure_file, args=(path, write)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (path.read_bytes(), writes) == (b"whole", [5])


def test_download_error_states_cause_and_alternative(monkeypatch):
    def fail_download(*_, **__):
        raise OSError("no route to the hub")

    monkeypatch.setattr(hub, "hf_hub_download", fail_download)
    with pytest.raises(ModelError, match=r"no route to the hub.*--profile classic"):
        Siglip(None, "cpu").prepare_cache(print)


def test_invalid_checkpoint_and_missing_gpu_raise_errors(siglip_checkpoint, tmp_path):
    with pytest.raises(ModelError, match=r"lacks config\.json"):
        Siglip(tmp_path, "cpu").prepare_cache(print)
    with pytest.raises(ModelError, match="onnxruntime-gpu"):
        Siglip(siglip_checkpoint, "cuda").prepare_cache(print)
    for name in Siglip.checkpoint.files:
        (tmp_path / name).write_bytes((siglip_checkpoint / name).read_bytes()[:2000])
    with pytest.raises(ModelError, match="whole SigLIP 2 checkpoint"):
        Siglip(tmp_path, "cpu").prepare_cache(print)


def test_the_real_model_agrees_with_float32(real_model):
    assert (
        Siglip(real_model.resolve_directory(), "cpu").fingerprint == Siglip.checkpoint.fingerprint
    )
    for photo in samples.astronaut(), samples.chelsea():
        pixels = vision.resize_image(photo, 224, 224)
        assert (
            compute_cosine(real_model.embed_image(pixels), embed_float32(real_model, pixels))
            >= 0.99
        )
