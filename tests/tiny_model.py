"""Checkpoints of random weights, small enough to prepare in a second or two."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

WIDTH, HEAD_COUNT, LAYER_COUNT, PATCH_SIZE, GRID_SIZE, CONTEXT_LENGTH = 32, 4, 2, 8, 6, 48
TOKENS = ["<pad>", "<eos>", "<unk>", " ", *string.ascii_lowercase, *string.digits]


def write_siglip_checkpoint(directory, seed=0):
    """Write a SigLIP checkpoint, as `--model` expects, to `directory` and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    save_file(_build_siglip_weights(_RandomWeights(seed)), directory / "model.safetensors")
    tower = {"num_attention_heads": HEAD_COUNT}
    (directory / "config.json").write_text(
        json.dumps({"vision_config": tower, "text_config": tower})
    )
    bpe_model = models.BPE(
        {token: token_id for token_id, token in enumerate(TOKENS)}, [], unk_token="<unk>"
    )
    Tokenizer(bpe_model).save(directory / "tokenizer.json")
    return directory


def write_detector_checkpoint(directory, seed=0):
    """Write an OWL-ViT checkpoint to `directory` and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    save_file(_build_detector_weights(_RandomWeights(seed)), directory / "model.safetensors")
    vocabulary = [*TOKENS[4:], ".", *(f"{token}</w>" for token in [*TOKENS[4:], "."]), "<s>", "<e>"]
    tower = {"num_attention_heads": HEAD_COUNT, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
    towers = {"vision_config": tower, "text_config": tower | {"vocab_size": len(vocabulary)}}
    (directory / "config.json").write_text(json.dumps(towers))
    (directory / "vocab.json").write_text(
        json.dumps({token: token_id for token_id, token in enumerate(vocabulary)})
    )
    (directory / "merges.txt").write_text("#version: 0.2\n")
    return directory


class _RandomWeights(dict):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def add_tensor(self, name, *shape, std, mean=0):
        self[name] = self.rng.normal(mean, std, shape).astype(np.float32)

    def add_linear(self, prefix, outputs, *inputs):
        self.add_tensor(f"{prefix}weight", outputs, *inputs, std=np.prod(inputs) ** -0.5)
        self.add_tensor(f"{prefix}bias", outputs, std=0.05)

    def add_layer_norm(self, name):
        self.add_tensor(f"{name}.weight", WIDTH, std=0.1, mean=1)
        self.add_tensor(f"{name}.bias", WIDTH, std=0.05)

    def add_mlp(self, name):
        self.add_linear(f"{name}.mlp.fc1.", 2 * WIDTH, WIDTH)
        self.add_linear(f"{name}.mlp.fc2.", WIDTH, 2 * WIDTH)

    def add_encoder(self, name, position_count):
        self.add_tensor(
            f"{name}.embeddings.position_embedding.weight", position_count, WIDTH, std=0.1
        )
        for layer_index in range(LAYER_COUNT):
            layer = f"{name}.encoder.layers.{layer_index}"
            for role in "q", "k", "v", "out":
                self.add_linear(f"{layer}.self_attn.{role}_proj.", WIDTH, WIDTH)
            self.add_layer_norm(f"{layer}.layer_norm1")
            self.add_layer_norm(f"{layer}.layer_norm2")
            self.add_mlp(layer)


def _build_siglip_weights(weights):
    weights.add_encoder("vision_model", GRID_SIZE * GRID_SIZE)
    weights.add_encoder("text_model", CONTEXT_LENGTH)
    weights.add_tensor("text_model.embeddings.token_embedding.weight", len(TOKENS), WIDTH, std=1)
    weights.add_layer_norm("text_model.final_layer_norm")
    weights.add_linear("text_model.head.", WIDTH, WIDTH)
    weights.add_linear("vision_model.embeddings.patch_embedding.", WIDTH, 3, PATCH_SIZE, PATCH_SIZE)
    weights.add_layer_norm("vision_model.post_layernorm")
    weights.add_tensor("vision_model.head.probe", 1, 1, WIDTH, std=1)
    weights.add_linear("vision_model.head.attention.in_proj_", 3 * WIDTH, WIDTH)
    weights.add_linear("vision_model.head.attention.out_proj.", WIDTH, WIDTH)
    weights.add_layer_norm("vision_model.head.layernorm")
    weights.add_mlp("vision_model.head")
    return dict(weights)


def _build_detector_weights(weights):
    vision, text = "owlvit.vision_model", "owlvit.text_model"
    weights.add_encoder(vision, GRID_SIZE * GRID_SIZE + 1)
    weights.add_encoder(text, 16)
    weights.add_tensor(f"{text}.embeddings.token_embedding.weight", 2 * len(TOKENS), WIDTH, std=1)
    weights.add_tensor("owlvit.text_projection.weight", WIDTH, WIDTH, std=WIDTH**-0.5)
    weights.add_tensor(f"{vision}.embeddings.class_embedding", WIDTH, std=1)
    weights.add_tensor(
        f"{vision}.embeddings.patch_embedding.weight", WIDTH, 3, PATCH_SIZE, PATCH_SIZE, std=0.1
    )
    for name in f"{text}.final_layer_norm", f"{vision}.pre_layernorm", f"{vision}.post_layernorm":
        weights.add_layer_norm(name)
    weights.add_layer_norm("layer_norm")
    outputs = {"box_head.dense2": 4, "class_head.logit_shift": 1, "class_head.logit_scale": 1}
    for name in "box_head.dense0", "box_head.dense1", "class_head.dense0", *outputs:
        weights.add_linear(f"{name}.", outputs.get(name, WIDTH), WIDTH)
    return dict(weights)
