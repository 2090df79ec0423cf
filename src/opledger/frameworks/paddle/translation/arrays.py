"""Tensor arrays: the Python lists that a loop appends to."""

from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.translation.operation import Operation
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ProgramWriter

_INDEX = Tensor("", "int64", (1,))


def create_array(operation: Operation) -> None:
    """An array is empty whenever its block starts, so declaring it is enough."""
    operation.take_attr("dtype")
    del operation.settings["dtype"]
    operation.results[0] = operation.new_result()


def array_write(operation: Operation) -> None:
    array, writer = operation.take("array"), operation.writer
    inputs = {"X": operation.take("x"), "I": writer.cast(operation.take("i"), "int64")}
    writer.node("write_to_array", inputs, {"Out": array})
    operation.results[0] = array


def array_read(operation: Operation) -> None:
    array, writer = operation.take("array"), operation.writer
    inputs = {"X": array, "I": writer.cast(operation.take("i"), "int64")}
    operation.results[0] = writer.call("read_from_array", inputs, operation.declared())


def array_length(operation: Operation) -> None:
    operation.results[0] = _length(operation.writer, operation.take("x"))


def slice_array_dense(operation: Operation) -> None:
    """One item, counted from the end if the index is negative."""
    array, index, writer = operation.take("input"), operation.take("starts"), operation.writer
    if index.constant and index.constant[0] >= 0:
        operation.note("starts", "a constant")
        position = writer.fill(index.constant[0], _INDEX)
    else:
        operation.note("starts", "negative or computed")
        (member,) = index.members
        index = writer.fill(index.constant[0], _INDEX) if index.constant else member
        index = writer.cast(index, "int64")
        test = {"X": index, "Y": writer.fill(0, _INDEX)}
        negative = writer.cast(
            writer.call("less_than", test, _INDEX._replace(dtype="bool")), "int64"
        )
        shift = writer.call("elementwise_mul", {"X": negative, "Y": _length(writer, array)}, _INDEX)
        position = writer.call("elementwise_add", {"X": shift, "Y": index}, _INDEX)
    inputs = {"X": array, "I": position}
    operation.results[0] = writer.call("read_from_array", inputs, operation.declared())


def _length(writer: ProgramWriter, array: PirValue) -> PirValue:
    return writer.call("lod_array_length", {"X": array}, _INDEX)


ARRAY_CONVERSIONS = {
    conversion.__name__: conversion
    for conversion in (create_array, array_write, array_read, array_length, slice_array_dense)
}
