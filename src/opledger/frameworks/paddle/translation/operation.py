"""One PIR operation on its way to a ProgramDesc, and the conversion that its mapping describes."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Attr, Tensor
from opledger.domain.coverage import Setting
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.frameworks.paddle.formats.model import FLOATS
from opledger.frameworks.paddle.formats.pir import EMPTY_LIST, Pir
from opledger.frameworks.paddle.signatures.precision import retype
from opledger.frameworks.paddle.translation.mappings import OperatorMapping
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ProgramWriter, ValuesByPort, dtype_code

_NOT_COMPUTED_WITH = frozenset((
    "place", "struct_name", "stop_gradient", "persistable", "trainable", "origin_id", "chunk_id",
    "op_role",
))  # fmt: skip
_FREE_TEXT = {"equation"}
_SLICE_BOUNDS = {"starts", "ends", "strides", "steps"}
_LARGEST_INT32 = 2**31 - 1
_LONGEST_SHOWN = 40


class Operation:
    """`operands` and `attrs` hold, by their PIR names, what has not been converted yet.

    `settings` says what the node was like, for comparison with those whose conversion was run.
    """

    def __init__(
        self,
        view: NodeView,
        signature: Signature,
        mapping: OperatorMapping,
        operands: list[PirValue | None],
        writer: ProgramWriter,
    ) -> None:
        node = view.node
        if (len(operands), len(node.outputs)) != (len(signature.inputs), len(signature.outputs)):
            raise CannotRewrite(f"it has other operands or results than in {writer.release}")
        self.view, self.signature, self.mapping, self.writer = view, signature, mapping, writer
        given = zip(signature.inputs, operands, strict=True)
        self.operands = {port.name: value for port, value in given if value}
        self.attrs = {k: attr for k, attr in node.attrs.items() if k not in _NOT_COMPUTED_WITH}
        self.settings = {name: _setting(name, attr.value) for name, attr in self.attrs.items()}
        for name, value in self.operands.items():
            dtypes = sorted({str(member.tensor.dtype) for member in value.members})
            kind = "an array" if value.kind == "array" else " and ".join(dtypes)
            self.settings[name] = Setting.literal(kind)
        self.results: dict[int, PirValue] = {}
        self.omitted_results: set[str] = set()

    def take(self, name: str) -> PirValue:
        return self.operands.pop(name)

    def take_attr(self, name: str) -> Any:
        return self.attrs.pop(name).value

    def declared(self, index: int = 0) -> Tensor:
        """The type of one of its results."""
        return self.view.node.block.tensor(self.view.node.outputs[index][0])

    def note(self, name: str, how: str) -> None:
        """Record how an operand was written, since each way has to have been run."""
        self.settings[name] = Setting.literal(how)

    def finish(self) -> None:
        """An attribute that was left out is safe only with the very values that were run."""
        if self.operands:
            raise CannotRewrite(f"a ProgramDesc has no place for its {next(iter(self.operands))}")
        for name in self.attrs:
            self.settings[name] = Setting.literal(self.settings[name].exact)

    def write(
        self, inputs: ValuesByPort | None = None, outputs: ValuesByPort | None = None, **attrs: Any
    ) -> None:
        """Write the mapped operator from all that is left, and these ports and attributes."""
        if self.mapping.op is None:
            raise CannotRewrite("a ProgramDesc has no such operator")
        signature = self.writer.signature(self.mapping.op)
        ports = {port.name: port for port in signature.inputs}
        connected, typed = dict(inputs or {}), {}
        for name in list(self.operands):
            there = self.mapping.names.get(name, name)
            if there in ports:
                connected[there] = self.take(name)
            elif declared := signature.attr(there):
                attr, tensors = self._operand_as_attribute(name, declared, signature)
                typed[there] = attr
                connected.update(tensors)
        for name in list(self.attrs):
            if declared := signature.attr(self.mapping.names.get(name, name)):
                typed[declared.name] = self.retyped(name, self.attrs.pop(name), declared.type)
        results = self._outputs(signature, connected, outputs or {})
        self.writer.node(signature.op, connected, results, **{**typed, **attrs})

    def retyped(self, name: str, attr: Attr, type: str) -> Attr:
        if attr.type == "dtype":
            return Attr(type, -1 if attr.value.startswith("Undefined") else dtype_code(attr.value))
        if attr.type == type or (attr.type == EMPTY_LIST and type.endswith("[]")):
            return Attr(type, attr.value)
        if (attr.type, type) == ("data_layout", "string"):
            return Attr(type, attr.value)
        node = replace(self.view.node, attrs={**self.view.node.attrs, name: attr})
        found = retype(self.view.at(node), name, type)
        if found is None:
            raise CannotRewrite(f"its {name} does not fit the {type} of a ProgramDesc")
        if found.loss:
            raise CannotRewrite(f"a ProgramDesc holds its {name} as {type}, so {found.loss}")
        return found.attr

    def _operand_as_attribute(
        self, name: str, declared: Attribute, signature: Signature
    ) -> tuple[Attr, ValuesByPort]:
        """A constant is folded into the attribute, since most consumers read only that."""
        value = self.take(name)
        ports = [p for p in signature.inputs if p.name in self.mapping.tensors.get(name, ())]
        if value.constant is not None:
            try:
                return self._folded(name, value, declared.type), {}
            except CannotRewrite:
                if not ports:
                    raise
        if declared.type.endswith("[]") and ports:
            is_wide = name in _SLICE_BOUNDS and (declared.type == "int64[]" or not value.is_size)
            known, tensors = self.integers(name, value, ports, "int64" if is_wide else "int32")
            return self.retyped(name, Attr("int64[]", _clamped(known)), declared.type), tensors
        if ports:
            self.note(name, f"a computed {value.tensor.dtype}")
            if declared.type.startswith("int"):
                value = self.writer.cast(value, "int32")
            unused = declared.default.to_python() if declared.default else 0.0
            return Attr(declared.type, unused), {ports[0].name: value}
        if declared.name not in str(signature.traits.get("tensor_attrs", "")).split(","):
            raise CannotRewrite(f"its {name} is computed, and a ProgramDesc needs a constant")
        self.note(name, f"a computed {'list' if value.kind == 'list' else 'tensor'}")
        return Attr("var[]" if value.kind == "list" else "var", None), {f"@{declared.name}": value}

    def _folded(self, name: str, value: PirValue, type: str) -> Attr:
        numbers = value.constant or ()
        if name in _SLICE_BOUNDS and type == "int32[]":
            numbers = _clamped(numbers)
        if type.endswith("[]"):
            attr = Attr("int_array", numbers)
        elif len(numbers) == 1:
            attr = Attr("float64" if value.tensor.dtype in FLOATS else "int64", numbers[0])
        else:
            raise CannotRewrite(f"its {name} is not one number")
        folded = self.retyped(name, attr, type)
        self.settings[name] = _setting(name, attr.value)
        return folded

    def integers(
        self, name: str, value: PirValue, ports: list[Port], dtype: str
    ) -> tuple[tuple[int, ...], ValuesByPort]:
        """A computed vector on the input that suits it, and its items, with -1 for the unknown."""
        listed = next((port.name for port in ports if port.variadic), None)
        whole = next((port.name for port in ports if not port.variadic), None)
        items = value.items
        if whole and value.kind != "list" and not (items and listed):
            self.note(name, "a computed vector")
            return (-1,) * _length(value), {whole: self.writer.cast(value, dtype)}
        if not listed:
            raise CannotRewrite(f"its {name} is a list of tensors, and a ProgramDesc needs one")
        self.note(name, "a computed list" if items else "a computed vector")
        items = items or [self.writer.item(value, index) for index in range(_length(value))]
        known = tuple(item.constant[0] if item.constant else -1 for item in items)
        if dtype == "int32":
            known = _clamped(known)
        tensors = [
            self.writer.fill(number, Tensor("", dtype, (1,)))
            if item.constant
            else self.writer.cast(item, dtype)
            for item, number in zip(items, known, strict=True)
        ]
        return known, {listed: tensors}

    def _outputs(
        self, signature: Signature, inputs: ValuesByPort, given: ValuesByPort
    ) -> Mapping[str, Any]:
        outputs, ports = dict(given), {port.name: port for port in signature.outputs}
        for index, result in enumerate(self.signature.outputs):
            there = self.mapping.names.get(result.name, result.name)
            if there in given and isinstance(value := given[there], PirValue):
                self.results[index] = value
            elif result.name in self.omitted_results:
                continue
            elif there in ports and (self._is_typed(index) or not ports[there].optional):
                outputs[there] = self.results[index] = self.new_result(index)
        if "XShape" in ports and isinstance(source := inputs.get("X"), PirValue):
            # It holds nothing, but Paddle-Lite and some of Paddle's passes demand it.
            shape = (0, *(source.tensor.shape or ()))
            outputs["XShape"] = self.writer.variable(source.tensor._replace(shape=shape))
        return outputs

    def _is_typed(self, index: int) -> bool:
        declared = self.declared(index)
        return declared.dtype is not None or self._pir.list_items(declared.name) is not None

    def new_result(self, index: int = 0) -> PirValue:
        return new_value(self.writer, self._pir, self.declared(index))

    @property
    def _pir(self) -> Pir:
        assert isinstance(self.view.program, Pir)
        return self.view.program


def new_value(writer: ProgramWriter, program: Pir, declared: Tensor) -> PirValue:
    """New variables for a value of `program`."""
    if (items := program.list_items(declared.name)) is not None:
        return PirValue(declared, writer.block, "list", items=list(map(writer.variable, items)))
    if item := program.array_item(declared.name):
        return writer.variable(item, "array")
    return writer.variable(declared)


def _length(vector: PirValue) -> int:
    (length,) = vector.tensor.shape or (1,)
    if length < 0:
        raise CannotRewrite("the length of one of its operands is only known at run time")
    return length


def _clamped(numbers: tuple[int, ...]) -> tuple[int, ...]:
    """No axis is longer than this, so a slice stays the same."""
    return tuple(max(-_LARGEST_INT32, min(number, _LARGEST_INT32)) for number in numbers)


def _setting(name: str, value: Any) -> Setting:
    """A number, a list or free text stands for any other, once two have been seen to carry over."""
    exact = json.dumps(value)
    if len(exact) > _LONGEST_SHOWN:
        exact = f"{exact[:_LONGEST_SHOWN]}..."
    if isinstance(value, tuple) and value:
        return Setting(exact, "any list")
    if type(value) in (int, float):
        return Setting(exact, "any number")
    return Setting(exact, "any text" if name in _FREE_TEXT else exact)
