"""OWL-ViT's parts as ONNX graphs."""

import math

import numpy as np
from onnx import ModelProto

from regio_indexer.arrays import Floats
from regio_indexer.inference.checkpoint import Tower
from regio_indexer.inference.graph import GraphBuilder
from regio_indexer.inference.sessions import Precision

# CLIP's per-channel means and standard deviations, for RGB values from 0 to 1.
PIXEL_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
PIXEL_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)


def build_pictures_graph(tower: Tower, precision: Precision) -> ModelProto:
    """Build the graph from pixels (0 to 255) to each patch's box, embedding, shift and scale.

    A box is given as its centre and size.
    """
    graph = GraphBuilder(tower, precision)
    positions = tower["embeddings.position_embedding.weight"]
    grid = math.isqrt(len(positions))
    kernel = tower["embeddings.patch_embedding.weight"] / PIXEL_STD[:, None, None]
    token_count, width = positions.shape
    pixels = graph.add_image_input(grid * kernel.shape[-1])
    x = graph.add_patch_embedding(
        pixels, kernel / 255, -np.einsum("wcyx,c->w", kernel, PIXEL_MEAN), grid
    )
    # Prepend a zero token to each image. Adding its position embedding makes it the class token.
    zeros = graph.add_node("Mul", graph.add_node("Slice", x, [0], [1], [1]), np.float32(0))
    positions = np.vstack([positions[0] + tower["embeddings.class_embedding"], positions[1:]])
    x = graph.add_node("Add", graph.add_node("Concat", zeros, x, axis=1), positions)
    x = graph.add_layer_norm(graph.add_node("Reshape", x, [-1, width]), "pre_layernorm")
    for layer_index in range(tower.layer_count):
        x = graph.add_encoder_layer(x, layer_index, token_count)
    x = graph.add_node(
        "Reshape", graph.add_layer_norm(x, "post_layernorm"), [-1, token_count, width]
    )
    class_token, patches = (
        graph.add_node("Slice", x, [a], [b], [1]) for a, b in ((0, 1), (1, token_count))
    )
    x = graph.add_node("Reshape", graph.add_node("Mul", patches, class_token), [-1, width])
    x = graph.add_layer_norm(x, "/layer_norm")

    def add_head(rows: str, name: str) -> str:
        shape = [-1, token_count - 1, len(tower[f"{name}.bias"])]
        return graph.add_node("Reshape", graph.add_float32_linear(rows, name), shape)

    boxes = x
    for name in "/box_head.dense0", "/box_head.dense1":
        boxes = graph.add_node("Gelu", graph.add_linear(graph.add_downcast(boxes), name))
    boxes = graph.add_node("Add", add_head(boxes, "/box_head.dense2"), _compute_box_prior(grid))
    scales = graph.add_node("Elu", add_head(x, "/class_head.logit_scale"))
    return graph.build_model(
        boxes=graph.add_node("Sigmoid", boxes),
        embeddings=graph.add_downcast(add_head(x, "/class_head.dense0")),
        shifts=add_head(x, "/class_head.logit_shift"),
        scales=graph.add_node("Add", scales, np.float32(1)),
    )


def build_text_graph(tower: Tower, precision: Precision) -> ModelProto:
    """Build the graph from tokens, with position embeddings added, to the last's unit vector."""
    graph = GraphBuilder(tower, precision)
    projection = tower[f"/{tower.prefix}text_projection.weight"]
    x = graph.add_input("tokens", "length", projection.shape[1])
    for layer_index in range(tower.layer_count):
        x = graph.add_encoder_layer(x, layer_index, causal=True)
    last = graph.add_layer_norm(graph.add_node("Gather", x, [-1]), "final_layer_norm")
    return graph.build_model(
        vectors=graph.add_node("LpNormalization", graph.add_node("MatMul", last, projection.T))
    )


def _compute_box_prior(grid_size: int) -> Floats:
    """Return (patches, 4) bias logits: a patch-sized box on each patch's bottom right corner."""
    y, x = np.indices((grid_size, grid_size)).reshape(2, -1) + 1
    prior = np.column_stack([x, y, np.ones((grid_size * grid_size, 2))]) / grid_size
    return np.asarray(np.log(prior + 1e-4) - np.log1p(1e-4 - prior), np.float32)
