"""Graph edits that read the same in both of Paddle's formats.

New nodes are written in the target's terms, and then checked against it. They go before
the edited node until `take_output` is called, and after it from then on.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from opledger.analysis.edit import CannotRewrite, NodeEdit
from opledger.analysis.node_view import as_attr
from opledger.analysis.program import Attr, Node, Tensor
from opledger.domain.signatures import Port
from opledger.domain.targets import Traits
from opledger.frameworks.paddle.formats.model import PIR, PaddleProgram
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES, ProgramDesc

Operand = Tensor | float | int
Shape = tuple[int, ...] | None

_ARITHMETIC = {
    "add": "elementwise_add", "subtract": "elementwise_sub", "multiply": "elementwise_mul",
    "divide": "elementwise_div", "floor_divide": "elementwise_floordiv",
    "remainder": "elementwise_mod", "maximum": "elementwise_max", "minimum": "elementwise_min",
}  # fmt: skip
_PREDICATES = ("less_", "greater_", "equal", "not_equal", "logical_", "isnan", "isinf", "isfinite")
_ANY_PLACE, _CPU = Attr("place", (0, 0, "")), Attr("place", (1, 0, ""))


@dataclass
class PaddleEdit(NodeEdit):
    """A node's edit that can also add nodes around it, or replace it."""

    program: PaddleProgram
    before: list[Node] = field(default_factory=list)
    after: list[Node] = field(default_factory=list)
    nested: "dict[Node, PaddleEdit]" = field(default_factory=dict)
    """The edits of the nodes that this one made."""
    _taken: dict[str | int | None, Tensor] = field(default_factory=dict)
    _set_aside: int = 0

    @property
    def is_pir(self) -> bool:
        return self.node.dialect == PIR

    def set_op(self, op: str) -> None:
        if self.node.overwrites and not op.endswith("_"):
            raise CannotRewrite("it changes its input in place")
        super().set_op(op)

    def result(self) -> list[Node]:
        """What stands in the node's place."""
        own = [*self.before, *([] if self.removed else [self.node]), *self.after]
        return [n for m in own for n in (self.nested[m].result() if m in self.nested else [m])]

    def tensor(self, dtype: str | None, shape: Shape) -> Tensor:
        return self.program.new_tensor(self.node.block, dtype, shape)

    def emit(
        self,
        op: str,
        inputs: Sequence[Tensor | Sequence[Tensor] | None] | Mapping[str, Any],
        like: Tensor,
        **attrs: Any,
    ) -> Tensor:
        """Add one node, under its name in this format, and return its first output.

        Inputs go by the order or the names of the target's signature. The output has the dtype
        and shape of `like`. Attributes get the target's types, and its defaults if left out.
        """
        signature = self.target.signature(op, self.node.dialect)
        traits = Traits.of(signature)
        if signature is None or traits.cpu_kernel is False:
            raise CannotRewrite(f"the rewrite needs {op}, which {self.target} lacks")
        count = len(self.before) + len(self.after) + self._set_aside
        node = Node(f"{self.node.id}+{count}", op, self.node.dialect, self.node.block)
        if isinstance(inputs, Mapping):
            inputs = [inputs.get(port.name) for port in signature.inputs]
        for index, (port, given) in enumerate(zip_longest(signature.inputs, inputs)):
            node.inputs[index if self.is_pir else port.name] = self._operand(port, given)
        for index, port in enumerate(signature.outputs):
            if index == 0 or self.is_pir or not port.optional:
                tensor = self.tensor(like.dtype, like.shape if index == 0 else (-1,))
                node.outputs[index if self.is_pir else port.name] = [tensor.name]
        for declared in signature.attrs:
            if declared.default and declared.default.value is not None and not declared.extra:
                node.attrs[declared.name] = as_attr(declared.default)
        node.attrs.update({name: self.typed(op, name, value) for name, value in attrs.items()})
        used = [node.block.tensor(name).dtype for name in node.reads()]
        dtype = like.dtype if op == "where" or not used else used[0]
        if dtype and traits.cpu_dtypes and dtype not in traits.cpu_dtypes:
            raise CannotRewrite(f"the rewrite needs {op} for {dtype}, which {self.target} lacks")
        (self.after if self._taken else self.before).append(node)
        return self.node.block.tensor(node.writes()[0])

    def connect_all(self, index: int, tensors: Sequence[Tensor]) -> None:
        """Put these tensors on an input, in PIR as one list if that is what it takes."""
        signature = self.target.signature(self.node.op, self.node.dialect)
        if signature is None:
            raise CannotRewrite(f"{self.target} lacks {self.node.op}")
        names = self._operand(signature.inputs[index], tensors)
        self.connect("inputs", index, *map(self.node.block.tensor, names))

    def _operand(self, port: Port, given: Tensor | Sequence[Tensor] | None) -> list[str]:
        tensors = [given] if isinstance(given, Tensor) else list(given or ())
        if isinstance(self.program, Pir) and port.variadic and tensors:
            vector = self.program.new_vector(self.node.block, tensors)
            combine = Node(f"{self.node.id}+{vector.name}", "builtin.combine", PIR, self.node.block)
            combine.inputs = {index: [tensor.name] for index, tensor in enumerate(tensors)}
            combine.outputs = {0: [vector.name]}
            (self.after if self._taken else self.before).append(combine)
            return [vector.name]
        return [tensor.name for tensor in tensors]

    def call(self, op: str, *operands: Operand, **attrs: Any) -> Tensor:
        """An elementwise operator by its PIR name: add, maximum, less_than, abs, floor...

        A number becomes a constant of the first tensor's dtype.
        """
        first = next(operand for operand in operands if isinstance(operand, Tensor))
        tensors = [o if isinstance(o, Tensor) else self.full(o, first) for o in operands]
        dtype = "bool" if op.startswith(_PREDICATES) else first.dtype
        name = op if self.is_pir else _ARITHMETIC.get(op, op)
        if not self.is_pir and op in ("isnan", "isinf", "isfinite"):
            name = f"{op}_v2"
        return self.emit(name, tensors, Tensor("", dtype, _broadcast(tensors)), **attrs)

    def where(self, condition: Tensor, yes: Operand, no: Operand) -> Tensor:
        """Tensors must have the condition's shape, and a number is spread to it."""
        like = next(operand for operand in (yes, no) if isinstance(operand, Tensor))
        yes, no = (o if isinstance(o, Tensor) else self.full_like(o, like) for o in (yes, no))
        return self.emit("where", [condition, yes, no], like)

    def full(self, value: float, like: Tensor) -> Tensor:
        """One number of `like`'s dtype, which broadcasts against it without adding a dimension."""
        return self._full(value, like.dtype, () if like.shape == () else (1,))

    def _full(self, value: float, dtype: str | None, shape: tuple[int, ...]) -> Tensor:
        if dtype is None:
            raise CannotRewrite("the file does not give the dtype that the rewrite needs")
        like = Tensor("", dtype, shape)
        if self.is_pir:
            number = Attr("float64", float(value))
            return self.emit(
                "full", [], like, shape=shape, value=number, dtype=dtype, place=_ANY_PLACE
            )
        # `value` is only a float32; the text keeps every digit.
        text = repr(float(value)) if "float" in dtype else str(int(value))
        attrs = {"shape": shape, "dtype": DTYPE_CODES[dtype], "str_value": text}
        return self.emit("fill_constant", [], like, value=_clamped(value), **attrs)

    def full_like(self, value: float, like: Tensor) -> Tensor:
        """A tensor of `like`'s shape and dtype, filled with `value`."""
        if self.is_pir:
            number = self._full(value, like.dtype, (1,))
            self._last().attrs["place"] = _CPU
            return self.emit("full_like", [like, number], like, dtype=like.dtype, place=_ANY_PLACE)
        ones = self.emit("fill_any_like", [like], like, value=1.0)
        return self.call("multiply", ones, value)

    def ints(self, values: Sequence[int]) -> Tensor:
        """A constant vector of int64."""
        like = Tensor("", "int64", (len(values),))
        if self.is_pir:
            value = Attr("int64[]", tuple(values))
            return self.emit("full_int_array", [], like, value=value, dtype="int64", place=_CPU)
        signature = self.target.signature("assign_value", self.node.dialect)
        field = "values" if signature and signature.attr("values") else "int64_values"
        attrs = {"shape": like.shape, "dtype": DTYPE_CODES["int64"], field: tuple(values)}
        return self.emit("assign_value", [], like, **attrs)

    def new_constant(self, attr: Attr) -> Tensor:
        if isinstance(attr.value, tuple) and attr.type.startswith("int"):
            return self.ints(attr.value)
        if not isinstance(attr.value, int | float) or attr.type not in DTYPE_CODES:
            raise CannotRewrite(f"a {attr.type} attribute cannot become an input")
        return self._full(attr.value, attr.type, (1,))

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        like = tensor._replace(dtype=dtype)
        if self.is_pir:
            return self.emit("cast", [tensor], like, dtype=dtype)
        if tensor.dtype is None:
            raise CannotRewrite("the file does not give the dtype that the rewrite needs")
        codes = {"in_dtype": DTYPE_CODES[tensor.dtype], "out_dtype": DTYPE_CODES[dtype]}
        return self.emit("cast", [tensor], like, **codes)

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        like = tensor._replace(shape=tuple(shape))
        if self.is_pir:
            return self.emit("reshape", [tensor, self.ints(shape)], like)
        return self.emit("reshape2", {"X": tensor}, like, shape=tuple(shape))

    def redeclare(self, tensor: Tensor) -> None:
        """Give a ProgramDesc variable another declared shape."""
        if not isinstance(self.program, ProgramDesc):
            raise CannotRewrite("the type of a PIR value cannot be changed")
        self.program.redeclare(self.node.block, tensor)

    def take_output(
        self, port: str | int = 0, shape: Shape = None, dtype: str | None = None
    ) -> Tensor:
        """Make the node write a temporary, from which `replace_output` is then computed.

        `shape` and `dtype` are what the target makes of the output, if not what was declared.
        """
        original = self._original(port)
        raw = self.tensor(dtype or original.dtype, original.shape if shape is None else shape)
        self._taken[self.port("outputs", port)] = original
        self.connect("outputs", port, raw)
        return raw

    def replace_output(self, tensor: Tensor, port: str | int = 0) -> None:
        """Everything that read this output now gets `tensor`.

        Unless `take_output` came first, the node itself goes.
        """
        original = self._taken.get(self.port("outputs", port)) or self._original(port)
        made = self.after if self._taken else self.before
        if not made or made[-1].writes()[0] != tensor.name:
            tensor = self.emit("assign", [tensor], tensor)
        for names in self._last().outputs.values():
            names[:] = [original.name if name == tensor.name else name for name in names]
        self.removed = self.removed or not self._taken

    @contextmanager
    def innermost(self) -> Iterator[None]:
        """Add nodes right next to the edited one, inside those that earlier rewrites added."""
        outer, taken = self.after, self._taken
        self.after, self._taken, self._set_aside = [], {}, len(outer)
        try:
            yield
        finally:
            self.after, self._taken = [*self.after, *outer], {**self._taken, **taken}
            self._set_aside = 0

    def _last(self) -> Node:
        return (self.after if self._taken else self.before)[-1]

    def _original(self, port: str | int) -> Tensor:
        tensor = self.output(port)
        if tensor is None:
            raise CannotRewrite(f"it has no output {port}")
        return tensor


def _broadcast(tensors: Sequence[Tensor]) -> Shape:
    shapes = [tensor.shape[::-1] for tensor in tensors if tensor.shape is not None]
    if len(shapes) < len(tensors):
        return None
    sizes = zip_longest(*shapes, fillvalue=1)
    return tuple(max(size) if max(size) != 1 else min(size) for size in sizes)[::-1]


def _clamped(value: float) -> float:
    largest = 3.4028234663852886e38
    return float(value) if abs(value) == float("inf") else max(min(float(value), largest), -largest)
