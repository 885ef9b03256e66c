"""A transformer's layers as ONNX nodes, with int8, float16 or float32 matrix products.

Values are (rows, width), with a row for each token of each image. In a float16 graph only the
matrix products, and the attention and activations between them, are float16. The squares of the
residual stream would overflow float16, so it and the layer norms stay float32.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

from regio_indexer.arrays import Floats
from regio_indexer.inference.checkpoint import Tower
from regio_indexer.inference.sessions import Precision

ORT_DOMAIN = "com.microsoft"  # the domain of ONNX Runtime's own fused operators
MIN_SCALE = np.float32(1e-12)
ZERO_POINT = np.uint8(128)  # the quantised value of a zero activation


def quantise_weights(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return the (inputs, outputs) matrix `weight` as int8, and each column's quantisation step.

    Without VNNI, x86 adds the u8 x s8 products of rows 2k and 2k + 1 in 16 bits, and saturates
    silently. The step keeps the sum of such a pair of weights within 128, and 255 x 128 < 2^15.
    """
    max_pair_sums = np.abs(weight[0::2] + weight[1::2]).max(axis=0)
    step = np.maximum(np.maximum(max_pair_sums, np.abs(weight).max(axis=0)) / 127, MIN_SCALE)
    return np.rint(weight / step).astype(np.int8), step


class GraphBuilder:
    """Builds an ONNX graph. Each `add_*` method takes value names and returns its output's name."""

    def __init__(self, tower: Tower, precision: Precision) -> None:
        self.tower, self.precision = tower, precision
        self._is_batched = precision == "float16"  # CPU graphs have a batch size of 1
        self._compute_dtype = np.float16 if precision == "float16" else np.float32
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ORT_DOMAIN, 1)]
        self._model = helper.make_model(
            helper.make_graph([], tower.modality, [], []), opset_imports=opsets, ir_version=10
        )

    def add_input(self, name: str, *shape: int | str, element_type: int = TensorProto.FLOAT) -> str:
        self._model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_image_input(self, side: int) -> str:
        """Add the uint8 input "pixels", and cast it to float32."""
        batch_size = "pictures" if self._is_batched else 1
        pixels = self.add_input("pixels", batch_size, side, side, 3, element_type=TensorProto.UINT8)
        return self.add_node("Cast", pixels, to=TensorProto.FLOAT)

    def build_model(self, **outputs: str) -> ModelProto:
        for name, value in outputs.items():
            self._model.graph.node.append(helper.make_node("Identity", [value], [name]))
            self._model.graph.output.add(name=name)  # ONNX Runtime infers its type and shape
        return self._model

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an `operator` node. Any of `inputs` that is not a string becomes an initializer."""
        graph, names = self._model.graph, []
        for value in inputs:
            if not isinstance(value, str):
                constant = numpy_helper.from_array(np.asarray(value), f"c{len(graph.initializer)}")
                graph.initializer.append(constant)
                value = constant.name
            names.append(value)
        output = f"v{len(graph.node)}"
        graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_downcast(self, x: str) -> str:
        """Cast `x` from float32 to the compute dtype."""
        return (
            self.add_node("Cast", x, to=TensorProto.FLOAT16) if self.precision == "float16" else x
        )

    def add_upcast(self, x: str) -> str:
        return self.add_node("Cast", x, to=TensorProto.FLOAT) if self.precision == "float16" else x

    def add_matmul(self, x: str, weight: Floats) -> str:
        """Multiply (rows, inputs) `x` by the transpose of `weight`, in the graph's precision."""
        if self.precision != "int8":
            return self.add_node("MatMul", x, weight.T.astype(self._compute_dtype))
        # Quantise per token: with a per-tensor step, a few outliers would round the rest to zero.
        row_max = self.add_node("ReduceMax", x, [1], keepdims=0)
        row_min = self.add_node("ReduceMin", x, [1], keepdims=0)
        max_abs = self.add_node("Max", row_max, self.add_node("Neg", row_min), MIN_SCALE)
        step = self.add_node("Div", max_abs, np.float32(127))
        zero_points = self.add_node("Expand", ZERO_POINT, self.add_node("Shape", step))
        quantised = self.add_node("QuantizeLinear", x, step, zero_points, axis=0)
        quantised_weight, weight_steps = quantise_weights(weight.T)
        result = self.add_node(
            "MatMulIntegerToFloat",
            quantised,
            quantised_weight,
            np.float32(1),
            weight_steps,
            ZERO_POINT,
            domain=ORT_DOMAIN,
        )
        return self.add_node("Mul", result, self.add_node("Unsqueeze", step, [1]))

    def add_linear(self, x: str, name: str) -> str:
        """Add the linear layer `name`. `x` has the compute dtype, and the output is float32."""
        result = self.add_upcast(self.add_matmul(x, self.tower[f"{name}.weight"]))
        return self.add_node("Add", result, self.tower[f"{name}.bias"])

    def add_float32_linear(self, x: str, name: str) -> str:
        """Like `add_linear` in float32, for a final layer, where rounding does not average out."""
        weight, bias = self.tower[f"{name}.weight"], self.tower[f"{name}.bias"]
        return self.add_node("Gemm", x, weight, bias, transB=1)

    def add_patch_embedding(self, pixels: str, kernel: Floats, bias: Floats, grid_size: int) -> str:
        """Embed the square images `pixels` as (images, `grid_size` ** 2, width) tokens."""
        patch_size, shape = kernel.shape[-1], [-1, grid_size * grid_size, len(kernel)]
        x = self.add_node("Reshape", pixels, [-1, patch_size, grid_size, patch_size * 3])
        x = self.add_node("Transpose", x, perm=[0, 2, 1, 3])
        x = self.add_node("Reshape", x, [-1, kernel[0].size])
        x = self.add_node("MatMul", x, kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)))
        if self._is_batched:  # the bias may have a row for each patch
            return self.add_node("Add", self.add_node("Reshape", x, shape), bias)
        return self.add_node("Reshape", self.add_node("Add", x, bias), shape)

    def add_layer_norm(self, x: str, name: str) -> str:
        scale, bias = self.tower[f"{name}.weight"], self.tower[f"{name}.bias"]
        epsilon = self.tower.config["layer_norm_eps"]
        return self.add_node("LayerNormalization", x, scale, bias, epsilon=epsilon)

    def add_mlp(self, x: str, norm_name: str, name: str) -> str:
        hidden = self.add_matmul(
            self.add_downcast(self.add_layer_norm(x, norm_name)), self.tower[f"{name}.fc1.weight"]
        )
        bias = self.tower[f"{name}.fc1.bias"].astype(self._compute_dtype)
        if self.tower.config["hidden_act"] == "quick_gelu":
            hidden = self.add_node(
                "QuickGelu", self.add_node("Add", hidden, bias), domain=ORT_DOMAIN
            )
        else:
            hidden = self.add_node("FastGelu", hidden, bias, domain=ORT_DOMAIN)
        return self.add_node("Add", x, self.add_linear(hidden, f"{name}.fc2"))

    def add_encoder_layer(
        self, x: str, layer_index: int, token_count: int | None = None, causal: bool = False
    ) -> str:
        """Add an encoder layer for images of `token_count` tokens, or for one text if None."""
        name = f"encoder.layers.{layer_index}"
        weight, bias = (
            np.concatenate(
                [self.tower[f"{name}.self_attn.{projection}_proj.{part}"] for projection in "qkv"]
            )
            for part in ("weight", "bias")
        )
        width = weight.shape[1]
        fused = self.add_matmul(
            self.add_downcast(self.add_layer_norm(x, f"{name}.layer_norm1")), weight
        )
        fused = self.add_node(
            "Reshape", fused, [-1, token_count, 3 * width] if token_count else [1, -1, 3 * width]
        )
        bias = bias.astype(self._compute_dtype)
        qkv = [self.add_node("Slice", fused, [i * width], [(i + 1) * width], [2]) for i in range(3)]
        attributes = {"num_heads": self.tower.head_count, "unidirectional": int(causal)}
        attended = self.add_node("MultiHeadAttention", *qkv, bias, domain=ORT_DOMAIN, **attributes)
        attended = self.add_linear(
            self.add_node("Reshape", attended, [-1, width]), f"{name}.self_attn.out_proj"
        )
        return self.add_mlp(self.add_node("Add", x, attended), f"{name}.layer_norm2", f"{name}.mlp")
