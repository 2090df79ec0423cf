"""An operator graph as Mermaid or DOT, with its findings marked."""

from collections.abc import Iterable, Iterator
from typing import Any

from opledger.analysis.findings import Finding, Severity, grouped
from opledger.analysis.graph import OperatorGraph

_FILLS: dict[Severity, str] = {
    "fails": "#f8b4b4", "differs": "#fdd9a0", "unknown": "#d9d2f5", "warning": "#fff6b3",
}  # fmt: skip


class Drawing:
    """A model's graph and findings. Names from the model are only ever labels, and escaped."""

    def __init__(self, graph: OperatorGraph, findings: Iterable[Finding] = ()) -> None:
        self.graph = graph
        self.findings = tuple(grouped(findings))

    def mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        lines = ["flowchart TD"]
        for name, label, severity, is_output in self._boxes():
            text = "<br>".join(_escaped(line, "#{};") for line in label)
            box = f'(["{text}"])' if is_output else f'["{text}"]'
            lines.append(f"  {name}{box}{f':::{severity}' if severity else ''}")
        lines += [f"  {before} --> {after}" for before, after in self._arrows()]
        marked = dict.fromkeys(finding.severity for finding in self.findings)
        lines += [f"  classDef {name} fill:{_FILLS[name]},color:#000" for name in marked]
        return "\n".join(lines) + "\n"

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        lines = ["digraph model {", "  node [shape=box];"]
        for name, label, severity, is_output in self._boxes():
            text = "\\n".join(_escaped(line, "&#{};") for line in label)
            fill = f', style=filled, fillcolor="{_FILLS[severity]}"' if severity else ""
            lines.append(f'  {name} [label="{text}"{", shape=oval" if is_output else ""}{fill}];')
        lines += [f"  {before} -> {after};" for before, after in self._arrows()]
        return "\n".join([*lines, "}"]) + "\n"

    def as_json(self) -> dict[str, Any]:
        graph = self.graph
        return {
            "nodes": [
                {"id": node.id, "op": node.op, "pending": [n.id for n in graph.pending(node)]}
                for node in graph
            ],
            "outputs": {label: node.id for label, node in graph.outputs().items()},
            "findings": [finding.as_json() for finding in self.findings],
        }

    def _boxes(self) -> Iterator[tuple[str, list[str], Severity | None, bool]]:
        marks: dict[str, list[Finding]] = {}
        for index, finding in enumerate(self.findings):
            for node_id in finding.nodes:
                marks.setdefault(node_id, []).append(finding)
            if not finding.nodes:
                yield f"note{index}", [f"{finding.severity}: {finding}"], finding.severity, False
        for index, node in enumerate(self.graph):
            found = marks.get(node.id, [])
            notes = [f"{finding.severity}: {finding.name or finding.kind}" for finding in found]
            yield f"n{index}", [node.op, *notes], found[0].severity if found else None, False
        for index, label in enumerate(self.graph.outputs()):
            yield f"out{index}", [label], None, True

    def _arrows(self) -> Iterator[tuple[str, str]]:
        names = {node: f"n{index}" for index, node in enumerate(self.graph)}
        for node, name in names.items():
            for after in self.graph.pending(node):
                yield name, names[after]
        for index, node in enumerate(self.graph.outputs().values()):
            yield names[node], f"out{index}"


def _escaped(text: str, entity: str) -> str:
    shown = text.replace("\\", "/") if text.isprintable() else ascii(text).replace("\\", "/")
    plain = " _.,:-/=@"
    return "".join(c if c.isalnum() or c in plain else entity.format(ord(c)) for c in shown) or " "
