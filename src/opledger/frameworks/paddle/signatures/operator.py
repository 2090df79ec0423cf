"""What the recorded signatures say about a node, for any operator and any release."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from opledger.analysis.findings import Finding
from opledger.analysis.node_view import NodeView, Side
from opledger.analysis.program import Node
from opledger.analysis.route import Mismatch, Repair
from opledger.analysis.target import Target
from opledger.domain.signatures import Port
from opledger.domain.targets import Traits
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram, plain
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.signatures.attributes import AttributeCheck
from opledger.frameworks.paddle.signatures.explanations import changed_in
from opledger.frameworks.paddle.signatures.unmeasured import HistoryCheck

_SIDES: tuple[Side, Side] = ("inputs", "outputs")


class SignatureCheck:
    """For one operator, going from `origin` to `target`."""

    def __init__(self, program: PaddleProgram, op: str, origin: Origin, target: Target) -> None:
        self.op, self.dialect, self.origin, self.target = op, program.dialect, origin, target
        self.signature = target.signature(op, self.dialect)
        earlier = (release.signature(op, self.dialect) for release in origin.described_by)
        self.earlier = [signature for signature in earlier if signature]
        self.attributes = (
            AttributeCheck(program, self.signature, origin, target) if self.signature else None
        )
        self._traits = Traits.of(self.signature)
        self._dtypes = self._traits.cpu_dtypes
        self._earlier_dtypes = {d for known in self.earlier for d in Traits.of(known).cpu_dtypes}
        self._history = None
        if self.dialect == PROGRAM and PROGRAM not in target.dialects:
            stamp = None if program.stamps is None else program.stamps.get(op, 0)
            self._history = HistoryCheck(op, stamp, origin, target)
        self._whys: dict[str | None, str] = {}

    @cached_property
    def is_custom(self) -> bool:
        """Whether no release has the operator."""
        if self.signature or not self._is_checked:
            return False
        releases = self.target.timeline.releases()
        return not any(release.signature(self.op, self.dialect) for release in releases)

    @property
    def _is_checked(self) -> bool:
        return self.dialect in self.target.dialects and self.op != "builtin.parameter"

    def mismatches(self, view: NodeView) -> list[Mismatch]:
        if self._history:
            return list(self._history.findings(view))
        return [
            replace(each, finding=self._dated(each.finding))
            if isinstance(each, Repair)
            else self._dated(each)
            for each in (self._mismatches(view) if self._is_checked else ())
        ]

    def _dated(self, finding: Finding) -> Finding:
        """Say in which release the signature changed."""
        if finding.severity not in ("fails", "differs") or finding.kind == "kernel-dtype":
            return finding
        if finding.name not in self._whys:
            source = next(iter(self.origin.candidates), None)
            when = changed_in(self.op, self.dialect, finding.name, source, self.target)
            self._whys[finding.name] = when
        return replace(finding, why=self._whys[finding.name] or None)

    def _mismatches(self, view: NodeView) -> Iterator[Mismatch]:
        if self.signature is None or self.attributes is None:
            if not self.is_custom:
                yield Finding("fails", "missing-operator", f"{self.target} has no such operator")
            return
        if self._traits.cpu_kernel is False:
            yield Finding("fails", "missing-kernel", f"{self.target} has no CPU kernel for it")
            return
        if dtype := self._unsupported_dtype(view):
            yield Finding("fails", "kernel-dtype", f"{self.target} has no CPU kernel for {dtype}")
        yield from self.attributes.mismatches(view)
        for side in _SIDES:
            ports = getattr(self.signature, side)
            if self.dialect != PIR:
                yield from self._named_ports(view, side, ports)
            elif not self._traits.any_arity:
                yield from self._numbered_ports(view.node, side, ports)

    def _unsupported_dtype(self, view: NodeView) -> str | None:
        if not self._dtypes:
            return None
        node = view.node
        used = [node.block.tensor(name).dtype for name in (*node.reads(), *node.writes())]
        if self._dtypes.issuperset(used):
            return None
        key = self._traits.dtype_from or ""
        chooser = view.input(key or "X") or view.input(0) or view.output()
        chooser = None if key in node.attrs else chooser
        dtype = chooser.dtype if chooser else plain(node, key)
        if not isinstance(dtype, str) or dtype in self._dtypes or "(" in dtype:
            return None
        # Which tensor chooses the kernel is partly a guess, so ask for more evidence.
        certain = dtype in self._earlier_dtypes or (
            None not in used and self._dtypes.isdisjoint(used)
        )
        return dtype if certain else None

    def _named_ports(
        self, view: NodeView, side: Side, ports: tuple[Port, ...]
    ) -> Iterator[Mismatch]:
        connected, noun = getattr(view.node, side), side[:-1]
        for port in ports:
            # A list may be empty, but its name has to be there.
            if (
                port.optional
                or connected.get(port.name)
                or (port.variadic and port.name in connected)
            ):
                continue
            message = f"{self.target} needs the {noun} {port.name}, which is missing"
            finding = Finding("fails", f"missing-{noun}", message, name=port.name)
            if side == "outputs" and not port.variadic and view.node.writes():
                action = f"add the unused output {port.name}"
                yield Repair.of(finding, action, partial(_add_output, port.name))
            else:
                yield finding
        for name in sorted(connected.keys() - {port.name for port in ports}):
            had = any(port.name == name for known in self.earlier for port in getattr(known, side))
            if not (had and connected[name]):
                continue
            if side == "inputs":
                message = f"{self.target} has no input {name}, and would silently ignore it"
                yield Finding("differs", "ignored-input", message, name=name)
            elif any(map(view.is_used, view.tensors(side, name))):
                message = f"{self.target} does not produce the output {name}, which is in use"
                yield Finding("fails", "missing-output", message, name=name)

    def _numbered_ports(
        self, node: Node, side: Side, ports: tuple[Port, ...]
    ) -> Iterator[Mismatch]:
        connected, noun = getattr(node, side), side[:-1]
        if len(connected) != len(ports):
            message = f"it has {len(connected)} {side}, and {self.target} needs {len(ports)}"
            finding = Finding("fails", f"missing-{noun}", message)
            if side == "inputs" and self._differs_only_in_unused_tail(node, ports):
                action = f"resize its optional inputs to {len(ports)} in all"
                yield Repair.of(finding, action, partial(_resize_inputs, len(ports)))
            else:
                yield finding
        elif side == "inputs":
            for index, port in enumerate(ports):
                if not (port.optional or connected.get(index)):
                    message = f"{self.target} needs the input {port.name}, which is missing"
                    yield Finding("fails", "missing-input", message, name=port.name)

    def _differs_only_in_unused_tail(self, node: Node, ports: tuple[Port, ...]) -> bool:
        saved = next((s.inputs for s in self.earlier if len(s.inputs) == len(node.inputs)), None)
        return (
            saved is not None
            and all(old.name == new.name for old, new in zip(saved, ports, strict=False))
            and all(port.optional for port in ports[len(saved) :])
            and not any(node.inputs.get(index) for index in range(len(ports), len(saved)))
        )


def _add_output(name: str, edit: PaddleEdit) -> None:
    dtype = edit.node.block.tensor(edit.node.writes()[0]).dtype
    edit.connect("outputs", name, edit.tensor(dtype, None))


def _resize_inputs(count: int, edit: PaddleEdit) -> None:
    edit.node.inputs = {index: edit.node.inputs.get(index, []) for index in range(count)}
    edit.node.edited = True
