"""Turning an ONNX graph's matrices into 8 bits."""

from typing import Any

import numpy as np

_NARROWEST = 16  # rows or columns
_WEIGHT_LEVELS = 63  # in a product. With more, CPUs without VNNI would overflow their 16-bit sums
# ONNX's own dynamic quantisation shares one scale across a batch, so a translation would depend on the rest of its
# batch. Here each row of the input has its own. These are the operators, their inputs and their outputs.
_PRODUCT = (
    ("Abs", "x", "size"),
    ("ReduceMax", "size axis", "largest"),
    ("Max", "largest least", "range"),
    ("Div", "x range", "unit"),
    ("QuantizeLinear", "unit step zero", "bytes"),
    ("MatMulIntegerToFloat", "bytes matrix step scale zero", "product"),
    ("Mul", "product range", "y"),
)
_CONSTANTS = {"axis": np.array([-1]), "least": np.float32(1e-9), "step": np.float32(1 / 127), "zero": np.uint8(128)}


def quantise(serialised: bytes) -> bytes:
    """Multiply by the stored matrices in 8 bits. Others, such as embeddings, are widened again as they are loaded."""
    import onnx
    from onnx import helper, numpy_helper

    model = onnx.load_from_string(serialised)
    stored = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
    matrices = {name for name, x in stored.items() if x.ndim == 2 and x.dtype == "f4" and min(x.shape) >= _NARROWEST}
    nodes, stored = [], stored | {f"int8.{name}": np.asarray(value) for name, value in _CONSTANTS.items()}
    for node in model.graph.node:
        options = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        is_plain = options.get("alpha", 1) == options.get("beta", 1) == 1 and not options.get("transA")
        if not (node.op_type in ("MatMul", "Gemm") and node.input[1] in matrices and is_plain):
            nodes.append(node)
            continue
        (x, matrix, *bias), (y,) = node.input, node.output
        weights = stored[matrix].T if options.get("transB") else stored[matrix]
        stored[f"{y}.matrix"], stored[f"{y}.scale"] = _rounded(weights, 0, _WEIGHT_LEVELS)
        stored[f"{y}.scale"] = stored[f"{y}.scale"].ravel()
        names = {name: f"int8.{name}" for name in _CONSTANTS} | {"x": x} | ({} if bias else {"y": y})
        for operator, inputs, output in _PRODUCT:
            *given, made = (names.get(name, f"{y}.{name}") for name in (*inputs.split(), output))
            nodes.append(helper.make_node(operator, given, [made], domain="com.microsoft" * ("Integer" in operator)))
        nodes += [helper.make_node("Add", [f"{y}.y", *bias], [y])] if bias else []
    used = {name for node in nodes for name in node.input}
    for name in sorted(matrices):
        matrix = stored.pop(name)
        if name in used:
            stored[f"{name}.int8"], stored[f"{name}.scale"] = _rounded(matrix, int(np.argmin(matrix.shape)), 127)
            widen = helper.make_node("Cast", [f"{name}.int8"], [f"{name}.wide"], to=onnx.TensorProto.FLOAT)
            nodes[:0] = widen, helper.make_node("Mul", [f"{name}.wide", f"{name}.scale"], [name])
    initializers = [numpy_helper.from_array(value, name) for name, value in stored.items()]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, initializers)
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version).SerializeToString())


def _rounded(matrix: Any, axis: int, levels: int) -> tuple[Any, Any]:
    scale = np.abs(matrix).max(axis, keepdims=True).clip(1e-12) / levels
    return np.ascontiguousarray((matrix / scale).round().astype(np.int8)), scale
