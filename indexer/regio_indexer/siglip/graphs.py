"""SigLIP's parts as ONNX graphs. The pooling head is split, so that it can pool any region."""

import math

import numpy as np
from onnx import ModelProto

from regio_indexer.inference.checkpoint import Tower
from regio_indexer.inference.graph import GraphBuilder
from regio_indexer.inference.sessions import Precision


def build_pictures_graph(tower: Tower, precision: Precision) -> ModelProto:
    """Build the graph from pixels (0 to 255) to each image's `vision.PatchFeatures` arrays."""
    graph, (side, token_count) = GraphBuilder(tower, precision), _read_input_size(tower)
    pixels = graph.add_node("Div", graph.add_image_input(side), np.float32(127.5))
    layers = _add_encoder(graph, graph.add_node("Sub", pixels, np.float32(1)))
    logits, values = _add_pooling_attention(graph, layers[-1])
    shape = [-1, token_count, tower["head.probe"].size]
    return graph.build_model(
        early=graph.add_node("Reshape", graph.add_downcast(layers[len(layers) // 3]), shape),
        logits=graph.add_node("Reshape", logits, [-1, token_count, tower.head_count]),
        values=graph.add_node("Reshape", graph.add_downcast(values), shape),
    )


def build_plain_graph(tower: Tower, precision: Precision) -> ModelProto:
    """Build the unmodified vision model, which outputs one vector per photo.

    Input "pixels" is (side, side, 3) float32 from -1 to 1. Output "vectors" is (1, width).
    """
    graph, (side, _) = GraphBuilder(tower, precision), _read_input_size(tower)
    logits, values = _add_pooling_attention(
        graph, _add_encoder(graph, graph.add_input("pixels", side, side, 3))[-1]
    )
    weights = graph.add_node("Unsqueeze", graph.add_node("Softmax", logits, axis=0), [2])
    weighted = graph.add_node(
        "Mul", weights, graph.add_node("Reshape", values, [0, tower.head_count, -1])
    )
    pooled = graph.add_node("Reshape", graph.add_node("ReduceSum", weighted, [0]), [1, -1])
    return graph.build_model(vectors=_add_projection(graph, pooled))


def build_head_graph(tower: Tower, precision: Precision) -> ModelProto:
    graph = GraphBuilder(tower, precision)
    pooled = graph.add_input("pooled", "regions", tower["head.probe"].size)
    return graph.build_model(vectors=_add_projection(graph, pooled))


def build_text_graph(tower: Tower, precision: Precision) -> ModelProto:
    """Build the text tower without the token embedding table, which is most of the checkpoint."""
    graph = GraphBuilder(tower, precision)
    positions = tower["embeddings.position_embedding.weight"]
    x = graph.add_node("Add", graph.add_input("tokens", *positions.shape), positions)
    for layer_index in range(tower.layer_count):
        x = graph.add_encoder_layer(x, layer_index)
    last = graph.add_layer_norm(graph.add_node("Gather", x, [-1]), "final_layer_norm")
    return graph.build_model(
        vectors=graph.add_node("LpNormalization", graph.add_float32_linear(last, "head"))
    )


def _read_input_size(tower: Tower) -> tuple[int, int]:
    """Return the input image's side length in pixels, and its token count."""
    token_count = len(tower["embeddings.position_embedding.weight"])
    return math.isqrt(token_count) * tower["embeddings.patch_embedding.weight"].shape[
        -1
    ], token_count


def _add_encoder(graph: GraphBuilder, pixels: str) -> list[str]:
    """Add the encoder, and return the token tensors before the first layer and after each layer."""
    kernel = graph.tower["embeddings.patch_embedding.weight"]
    positions = graph.tower["embeddings.position_embedding.weight"]
    bias = positions + graph.tower["embeddings.patch_embedding.bias"]
    x = graph.add_patch_embedding(pixels, kernel, bias, math.isqrt(len(positions)))
    layers = [graph.add_node("Reshape", x, [-1, len(kernel)])]
    for layer_index in range(graph.tower.layer_count):
        layers.append(graph.add_encoder_layer(layers[-1], layer_index, len(positions)))
    return layers


def _add_pooling_attention(graph: GraphBuilder, tokens: str) -> tuple[str, str]:
    """Add each patch's attention logits and values, which are independent of the pooled region."""
    tower = graph.tower
    query, key, value = np.split(tower["head.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(tower["head.attention.in_proj_bias"], 3)
    probe = (query @ tower["head.probe"].ravel() + query_bias).reshape(tower.head_count, -1)
    # The query is a constant, so it folds into the keys' matrix; their bias cancels in softmax.
    scorer = np.einsum("hd,hdw->wh", probe, key.reshape(*probe.shape, -1)) / probe.shape[1] ** 0.5
    tokens = graph.add_layer_norm(tokens, "post_layernorm")
    values = graph.add_node("Add", graph.add_node("MatMul", tokens, value.T), value_bias)
    return graph.add_node("MatMul", tokens, scorer), values


def _add_projection(graph: GraphBuilder, pooled: str) -> str:
    """Add the rest of the head, which maps `pooled` values to unit vectors in the text space."""
    x = graph.add_mlp(
        graph.add_linear(pooled, "head.attention.out_proj"), "head.layernorm", "head.mlp"
    )
    return graph.add_node("LpNormalization", x)
