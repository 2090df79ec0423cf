"""The operators whose conversion takes more than other names."""

import math
from collections.abc import Callable

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Attr, Tensor
from opledger.domain.values import round_float32
from opledger.frameworks.paddle.formats.model import FLOATS, as_dtype, filled_with
from opledger.frameworks.paddle.signatures.precision import scales_as_float32
from opledger.frameworks.paddle.translation.operation import Operation
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ValuesByPort, dtype_code

Conversion = Callable[[Operation], None]
CONVERSIONS: dict[str, Conversion] = {}
"""By PIR operator. The in-place `op_` is converted as `op` is."""
_FOLDED_DTYPES = ("bool", "int32", "int64", "float32", "float64")


def converts(*ops: str) -> Callable[[Conversion], Conversion]:
    def register(conversion: Conversion) -> Conversion:
        CONVERSIONS.update(dict.fromkeys(ops, conversion))
        return conversion

    return register


def _numbers(constant: object) -> tuple[float, ...] | None:
    if isinstance(constant, int | float):
        return (constant,)
    return constant if isinstance(constant, tuple) else None


@converts("full")
def _full(operation: Operation) -> None:
    # A loop's placeholder is declared with another type than these attributes give it.
    like = Tensor("", operation.take_attr("dtype"), operation.take_attr("shape"))
    number = operation.take_attr("value")
    operation.results[0] = result = operation.writer.fill(number, like)
    if like.dtype in _FOLDED_DTYPES:
        result.constant = _numbers(filled_with(number, like.dtype, like.shape))


@converts("full_int_array")
def _full_int_array(operation: Operation) -> None:
    numbers = operation.take_attr("value")
    _literal(operation, numbers, Tensor("", operation.take_attr("dtype"), (len(numbers),)))


@converts("assign_value")
def _assign_value(operation: Operation) -> None:
    operation.operands.pop("output", None)  # of the in-place form, which only overwrites it
    like = Tensor("", operation.take_attr("dtype"), operation.take_attr("shape"))
    _literal(operation, operation.take_attr("values"), like)


def _literal(operation: Operation, saved: tuple[float, ...], like: Tensor) -> None:
    numbers = as_dtype(saved, like.dtype, None)  # PIR may save integers as floats
    if numbers is None:
        raise CannotRewrite(f"its values are not all {like.dtype}")
    operation.results[0] = result = operation.writer.literal(numbers, like)
    if like.dtype in _FOLDED_DTYPES:
        result.constant = numbers


@converts("full_with_tensor")
def _full_with_tensor(operation: Operation) -> None:
    shape = operation.take("shape")
    known = shape.constant
    inputs: ValuesByPort = {}
    if known is None:
        signature = operation.writer.signature("fill_constant")
        ports = [port for port in signature.inputs if port.name.startswith("Shape")]
        known, inputs = operation.integers("shape", shape, ports, "int32")
    _fill(operation, Tensor("", operation.take_attr("dtype"), known), inputs)


@converts("full_like")
def _full_like(operation: Operation) -> None:
    dtype, constant = operation.declared().dtype, operation.operands["value"].constant
    operation.take_attr("dtype")
    if constant and (dtype == "float32" or _is_float32(constant[0])):
        operation.take("value")
        operation.note("value", "a float32 constant")
        operation.write(value=round_float32(constant[0]), dtype=dtype_code(dtype))
    else:
        shape = operation.writer.shape(operation.take("x"))
        _fill(operation, operation.declared(), {"ShapeTensor": shape})


def _is_float32(number: float) -> bool:
    return abs(number) < 2**127 and round_float32(number) == number


def _fill(operation: Operation, like: Tensor, inputs: ValuesByPort) -> None:
    value, writer = operation.take("value"), operation.writer
    operation.note("value", "a constant" if value.constant else "computed")
    if not value.constant:
        inputs = {**inputs, "ValueTensor": writer.cast(value, like.dtype)}
    operation.results[0] = writer.fill(value.constant[0] if value.constant else 0, like, inputs)


@converts("shape64")
def _shape64(operation: Operation) -> None:
    shape = operation.writer.shape(operation.take("input"))
    operation.results[0] = operation.writer.cast(shape, "int64")


@converts("cast")
def _cast(operation: Operation) -> None:
    source, dtype = operation.operands["x"], operation.take_attr("dtype")
    operation.write(in_dtype=dtype_code(source.tensor.dtype), out_dtype=dtype_code(dtype))


@converts("stack")
def _stack(operation: Operation) -> None:
    items = operation.operands["x"].members
    operation.write()
    result = operation.results[0]
    if all(item.tensor.shape == () for item in items):
        result.items = list(items)
        for item in items:
            item.stacked_into.append(result)
        if all(item.constant for item in items):
            result.constant = tuple(number for item in items for number in item.constant or ())


@converts("reshape")
def _reshape(operation: Operation) -> None:
    constant = operation.operands["x"].constant
    operation.write()
    operation.results[0].constant = constant


@converts("arange", "range_v2")
def _arange(operation: Operation) -> None:
    """`range` has no dtype of its own, and takes that of its operands."""
    dtype, writer = operation.take_attr("dtype"), operation.writer
    bounds = {name.title(): operation.take(name) for name in ("start", "end", "step")}
    if any(
        bound.tensor.dtype in FLOATS and bound.tensor.dtype != dtype for bound in bounds.values()
    ):
        _require_same_count([bound.constant for bound in bounds.values()], dtype)
    for port, bound in bounds.items():
        like = Tensor("", dtype, (1,))
        bounds[port] = (
            writer.fill(bound.constant[0], like) if bound.constant else writer.cast(bound, dtype)
        )
    operation.results[0] = writer.call("range", bounds, operation.declared())


def _require_same_count(constants: list[tuple[float, ...] | None], dtype: str) -> None:
    """From 3.2 on, PIR counts the steps before it rounds the bounds to the result's dtype."""
    exact = tuple(constant[0] for constant in constants if constant)
    if len(exact) == len(constants):
        start, end, step = as_dtype(exact, dtype, None)
        rounded = as_dtype((end - start,), dtype, ()) / step
        counts = (exact[1] - exact[0]) / exact[2], rounded, round_float32(rounded)
        if len({math.ceil(count) for count in counts}) == 1 and (
            dtype in FLOATS or exact == (start, end, step)
        ):
            return
    raise CannotRewrite(f"its bounds would become {dtype}, which may change its length")


@converts("batch_norm")
def _batch_norm(operation: Operation) -> None:
    """The running statistics are updated where they are, and 2.6 demands the saved ones."""
    mean, variance = operation.operands["mean"], operation.operands["variance"]
    saved = {
        port: operation.writer.variable(mean.tensor) for port in ("SavedMean", "SavedVariance")
    }
    operation.write(outputs={"MeanOut": mean, "VarianceOut": variance, **saved})


@converts("sum", "mean", "max", "min", "prod", "amax", "amin", "all", "any")
def _reduce(operation: Operation) -> None:
    """No axis means every axis."""
    if operation.signature.op == "mean" and operation.operands["x"].tensor.dtype not in FLOATS:
        raise CannotRewrite("PIR averages integers as floats, and a ProgramDesc may not")
    operand, attrs = operation.operands.get("axis"), {}
    if (operand.constant if operand else operation.attrs["axis"].value) == ():
        attrs["reduce_all"] = Attr("bool", True)
    if "dtype" in operation.attrs and not operation.attrs["dtype"].value.startswith("Undefined"):
        attrs["in_dtype"] = Attr("int32", dtype_code(operation.operands["x"].tensor.dtype))
    operation.write({}, {}, **attrs)


@converts("slice", "strided_slice")
def _slice(operation: Operation) -> None:
    """`infer_flags` marks computed bounds, and 2.6 crashes unless it has a flag for each axis."""
    operation.attrs.pop("infer_flags", None)
    operation.settings.pop("infer_flags", None)
    bounds = [value for name, value in operation.operands.items() if name not in ("x", "input")]
    flags = tuple(
        1 if all(_is_known(bound, index) for bound in bounds) else -1
        for index in range(len(operation.attrs["axes"].value))
    )
    operation.write(infer_flags=flags)


def _is_known(vector: PirValue, index: int) -> bool:
    return vector.constant is not None or bool(vector.items and vector.items[index].constant)


@converts("set_value", "set_value_with_tensor")
def _set_value(operation: Operation) -> None:
    dtype = operation.operands["x"].tensor.dtype
    attrs = {}
    if "values" in operation.attrs:
        attrs["values"] = as_dtype(operation.take_attr("values"), dtype, None)
        if attrs["values"] is None:
            raise CannotRewrite(f"its values are not all {dtype}")
    operation.write(dtype=dtype_code(dtype), **attrs)


@converts("tril", "triu")
def _triangle(operation: Operation) -> None:
    operation.write(lower=operation.signature.op.startswith("tril"))


@converts("allclose", "isclose")
def _closeness(operation: Operation) -> None:
    """The tolerances are text."""
    tolerances = {name: operation.take(name).constant for name in ("rtol", "atol")}
    if not all(tolerances.values()):
        raise CannotRewrite("its tolerances are computed")
    operation.write({}, {}, **{name: repr(float((n or ())[0])) for name, n in tolerances.items()})


@converts("unpool", "unpool3d")
def _unpool(operation: Operation) -> None:
    operation.write(unpooling_type="max")


@converts("rnn")
def _rnn(operation: Operation) -> None:
    """The dropout state is an unsaved parameter in PIR, and only an output in a ProgramDesc."""
    operation.take("dropout_state_in")
    scratch = Tensor("", "uint8", ())
    outputs = {port: operation.writer.variable(scratch) for port in ("DropoutState", "Reserve")}
    operation.write(outputs=outputs)


@converts(
    "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp", "nearest_interp"
)
def _interpolate(operation: Operation) -> None:
    """Sizes must be int32."""
    writer, inputs = operation.writer, {}
    if "size_tensor" in operation.operands:
        sizes = operation.take("size_tensor").members
        inputs["SizeTensor"] = [writer.cast(size, "int32") for size in sizes]
    if "out_size" in operation.operands:
        inputs["OutSize"] = [writer.cast(operation.take("out_size"), "int32")]
    scale = operation.attrs["scale"]
    if scale.type == "float64[]" and not inputs and "scale_tensor" not in operation.operands:
        scales = scales_as_float32(operation.view, scale.value)
        if scales is None:
            raise CannotRewrite(
                "a ProgramDesc holds its scale as float32, which changes the result"
            )
        operation.attrs["scale"] = Attr("float32[]", scales)
    operation.write(inputs)


@converts("index_put")
def _index_put(operation: Operation) -> None:
    """Its kernel takes an output that holds anything, as after an earlier run, for the input."""
    result = operation.writer.copy(operation.take("x"))
    operation.write({"x": result}, {"out": result})


@converts("deformable_conv")
def _deformable_conv(operation: Operation) -> None:
    if "mask" not in operation.operands:
        operation.mapping = operation.mapping.model_copy(update={"op": "deformable_conv_v1"})
    operation.write()


@converts("assign_out")
def _assign_out(operation: Operation) -> None:
    operation.take("output")
    operation.results[0] = operation.writer.copy(operation.take("x"))


@converts("masked_fill")
def _masked_fill(operation: Operation) -> None:
    """As `where`, which releases before 3.1 and the other consumers have. It does not broadcast."""
    writer, like = operation.writer, operation.declared()
    source, mask, value = (operation.take(name) for name in ("x", "mask", "value"))
    if value.tensor.shape not in ((), (1,)):
        raise CannotRewrite("its value is not one number")

    def spread(small: PirValue, shape: PirValue) -> PirValue:
        inputs = {"X": small, "Shape": shape}
        return writer.call("expand_v2", inputs, like._replace(dtype=small.tensor.dtype))

    falses = writer.fill(
        0, source.tensor._replace(dtype="bool"), {"ShapeTensor": writer.shape(source)}
    )
    mask = writer.call("logical_or", {"X": mask, "Y": falses}, like._replace(dtype="bool"))
    shape = writer.shape(mask)
    inputs = {
        "Condition": mask,
        "X": spread(writer.cast(value, like.dtype), shape),
        "Y": spread(source, shape),
    }
    operation.results[0] = writer.call("where", inputs, like)


@converts("linear_v2")
def _linear(operation: Operation) -> None:
    """As the product and sum that every other release saves."""
    writer, like = operation.writer, operation.declared()
    factors = {"X": operation.take("input"), "Y": operation.take("weight")}
    transposed = "transpose_weight" in operation.attrs and operation.take_attr("transpose_weight")
    product = writer.call("matmul_v2", factors, like, trans_y=transposed)
    terms = {"X": product, "Y": operation.take("bias")}
    operation.results[0] = writer.call("elementwise_add", terms, like)


@converts("quantize_linear", "dequantize_linear")
def _quantize_linear(operation: Operation) -> None:
    """Only training uses the running statistics, which PIR always has."""
    if not operation.attrs["is_test"].value:
        raise CannotRewrite("it is set for training")
    for name in ("in_accum", "in_state"):
        operation.operands.pop(name, None)
        operation.settings.pop(name, None)
    operation.omitted_results = {"out_state", "out_accum", "out_scale"}
    operation.write()
