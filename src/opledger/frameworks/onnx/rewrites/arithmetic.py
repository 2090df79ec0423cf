"""Rewrites for elementwise and matrix arithmetic."""

import numpy as np
from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Attr
from opledger.frameworks.onnx.edit import OnnxEdit, Operand
from opledger.frameworks.onnx.rewrites.general import inline

_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


def extreme_by_comparison(edit: OnnxEdit) -> None:
    """For integers only: a comparison would lose a NaN."""
    if edit.element() in _FLOATS:
        return
    build, beats = edit.builder(13), "Greater" if edit.node.op == "Max" else "Less"
    best, *others = edit.node.reads()
    for other in others:
        best = build("Where", build(beats, other, best), other, best)
    build.result("Identity", best)


def clip_by_extremes(edit: OnnxEdit) -> None:
    build, result = edit.builder(13), edit.name()
    is_float = edit.element() in _FLOATS
    for port, op in ((1, "Max"), (2, "Min")):
        bound: Operand = edit.name(port)
        if not bound and is_float:  # an absent bound still clips an infinity
            limits = np.finfo(edit.typed_like(0).dtype)
            bound = edit.typed_like(limits.min if op == "Max" else limits.max)
        if is_float and _may_be_nan(edit, port):  # Clip ignores such a bound; Max and Min do not
            beyond = build("Less" if op == "Max" else "Greater", result, bound)
            result = build("Where", beyond, bound, result)
        elif not isinstance(bound, str) or bound:
            result = build(op, result, bound)
    build.result("Identity", result)


def _may_be_nan(edit: OnnxEdit, port: int) -> bool:
    known = edit.array(port)
    return bool(edit.name(port)) and (known is None or bool(np.isnan(known).any()))


def clip_bounds(edit: OnnxEdit) -> None:
    """Attributes are float32, and so are their defaults, whatever the type of the input."""
    element = edit.element()
    if edit.direction == "up":
        for name in ("min", "max") if element != TensorProto.FLOAT else ():
            edit.set_attr(name, Attr("float32", edit.attr(name)))
        return
    bounds = [edit.array(port) for port in (1, 2) if edit.name(port)]
    known = [bound for bound in bounds if bound is not None and np.isfinite(bound).all()]
    fits = element == TensorProto.FLOAT or (element == TensorProto.FLOAT16 and len(bounds) == 2)
    # onnxruntime rejects attributes that cross.
    if not fits or len(known) < len(bounds) or (len(known) == 2 and (known[0] > known[1]).any()):
        clip_by_extremes(edit)


def celu_by_exp(edit: OnnxEdit) -> None:
    """As the operator is documented. Its function holds only for a positive alpha."""
    build, x, alpha = edit.builder(13), edit.name(), edit.typed_like(edit.attr("alpha"))
    if alpha > 0:
        inline(edit)
        return
    curve = build(
        "Mul", build("Sub", build("Exp", build("Div", x, alpha)), edit.typed_like(1)), alpha
    )
    build.result("Add", build("Relu", x), build("Min", curve, edit.typed_like(0)))


def relu_as_max(edit: OnnxEdit) -> None:
    edit.builder(13).result("Max", edit.name(), edit.typed_like(0))


def pow_in_one_type(edit: OnnxEdit) -> None:
    if edit.element() == edit.element(1):
        return
    exponent = edit.array(1)
    if edit.element() not in _FLOATS or exponent is None:
        raise CannotRewrite("its base is an integer, or its exponent is only known at run time")
    if edit.typed_like(exponent).tolist() != exponent.tolist():
        raise CannotRewrite("its exponent does not fit the type of its base")
    edit.set_input(1, edit.typed_like(exponent))


def gemm_with_addend(edit: OnnxEdit) -> None:
    if not edit.name(2):
        edit.set_input(2, edit.typed_like([0]))
        edit.drop_attr("beta")


def gemm_of_matrices(edit: OnnxEdit) -> None:
    if edit.attr("beta") == 0:
        edit.set_input(2, "")
    if len(edit.dims() or ()) != 2:
        inline(edit)


def gemm_by_product(edit: OnnxEdit) -> None:
    if edit.element() not in (TensorProto.FLOAT, TensorProto.DOUBLE) or edit.rank() != 2:
        raise CannotRewrite("it does not multiply matrices of floats or doubles")
    build = edit.builder(13)

    def scaled(value: str, factor: str) -> str:
        number = edit.attr(factor)
        return value if number == 1 else build("Mul", value, edit.typed_like(number))

    factors = [
        build("Transpose", edit.name(port), perm=[1, 0]) if edit.attr(name) else edit.name(port)
        for port, name in enumerate(("transA", "transB"))
    ]
    result = scaled(build("MatMul", *factors), "alpha")
    if edit.name(2) and edit.attr("beta"):
        result = build("Add", result, scaled(edit.name(2), "beta"))
    build.finish(result)


def log1p_by_log(edit: OnnxEdit) -> None:
    """Near zero, x * log(u) / (u - 1) with u = 1 + x cancels the rounding of u."""
    build, x, one = edit.builder(13), edit.name(), edit.typed_like(1)
    rounded = build("Add", x, one)
    logarithm, step = build("Log", rounded), build("Sub", rounded, one)
    ratio = build("Where", build("Equal", rounded, one), one, build("Div", logarithm, step))
    _choose(edit, ratio, logarithm)


def expm1_by_exp(edit: OnnxEdit) -> None:
    """Near zero, x * (u - 1) / log(u) with u = exp(x) cancels the rounding of u."""
    build, one = edit.builder(13), edit.typed_like(1)
    rounded = build("Exp", edit.name())
    step = build("Sub", rounded, one)
    quotient = build("Div", step, build("Log", rounded))
    _choose(edit, build("Where", build("Equal", rounded, one), one, quotient), step)


def _choose(edit: OnnxEdit, ratio: str, direct: str) -> None:
    """x * ratio near zero, else `direct`."""
    if edit.element() not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise CannotRewrite("its input is neither float nor double")
    build, x = edit.builder(13), edit.name()
    near = build("Less", build("Abs", x), edit.typed_like(0.5))
    magnitude = build("Where", near, ratio, direct)
    build.result("Mul", magnitude, build("Where", near, x, edit.typed_like(1)))


REWRITES = (
    extreme_by_comparison, clip_by_extremes, clip_bounds, relu_as_max, pow_in_one_type,
    celu_by_exp, gemm_with_addend, gemm_of_matrices, log1p_by_log, expm1_by_exp,
)  # fmt: skip
