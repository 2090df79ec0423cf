"""The profiles of the tools that read Paddle's models, measured by running them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opledger import Coverage, Provenance, Signature, Snapshot
from opledger.domain.coverage import NodeSettings
from opledger.frameworks.paddle.settings import settings_of
from opledger.sweep.summary import trials_of
from tools.consumers import survey, trials

Described = tuple[str, NodeSettings]
"""A node's operator and its settings."""

_UNTRIED = "the sizes and values of tensors, operators that are fused together, quantised models"
_TOOLS = {
    "paddle-lite": {
        "measured_on": "paddle_lite_opt for x86 and arm, with the result run on x86",
        "not_covered": f"results on ARM or an accelerator, {_UNTRIED}",
    },
    "paddle2onnx": {
        "measured_on": "paddle2onnx's default options, with the result run on onnxruntime's CPU",
        "not_covered": f"other opsets and runtimes, {_UNTRIED}",
    },
}
_WRONG_NUMBERS = " differs in "
_IN_EVERY_CASE = ("feed", "fetch", "scale")


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    return {ref: profile(ref, kept) for ref in trials.CONSUMERS}


def profile(ref: str, kept: Mapping[str, Snapshot]) -> Snapshot:
    paddle: dict[str, list[Signature]] = defaultdict(list)
    for name, snapshot in sorted(kept.items()):
        if name.startswith("paddle@"):
            for op, signature in snapshot.signatures.get("program", {}).items():
                paddle[op].append(signature)
    hints = {
        op: {attr.name for known in signatures for attr in known.attrs if attr.extra}
        for op, signatures in paddle.items()
    }
    observed = [(one.problem, list(_describe(one))) for one in survey.observe(ref)]
    worked, failed = sort_nodes(observed)
    # Names that begin with __ are made by the optimiser's own passes.
    listed = {op for op in trials.operators(ref, paddle) if not op.startswith("__")} | worked.keys()
    coverage = {}
    for op in sorted(worked):
        runs = trials_of(worked[op], failed[op], hints.get(op, ()))
        coverage[op] = Coverage(op=op, dialect="program", trials=(runs,))
    return Snapshot(
        signatures={"program": {op: Signature(op=op, dialect="program") for op in sorted(listed)}},
        coverage={"program": coverage},
        evidence="runtime",
        facts={**survey.FACTS, **_TOOLS[ref.partition("@")[0]]},
        provenance=Provenance(source=ref.replace("@", " ")),
    )


def _describe(observation: survey.Observation) -> Iterator[Described]:
    weights = observation.program.persistables()
    for node in observation.program.nodes():
        yield node.op, settings_of(node, weights)


def sort_nodes(
    observed: Sequence[tuple[str, Sequence[Described]]],
) -> tuple[dict[str, list[NodeSettings]], dict[str, list[NodeSettings]]]:
    """By operator, the nodes of the models that worked, and those to blame in the others."""
    worked: dict[str, list[NodeSettings]] = defaultdict(list)
    failed: dict[str, list[NodeSettings]] = defaultdict(list)
    for problem, nodes in observed:
        for op, settings in () if problem else nodes:
            if settings not in worked[op]:
                worked[op].append(settings)
    for problem, nodes in observed:
        blamed = _to_blame(nodes, worked) if problem else []
        if all(op in worked for op, _ in blamed):  # else one that never worked is the cause
            for op, settings in blamed:
                # Wrong numbers may come of the input's values, so its shape is no excuse.
                wrong = _WRONG_NUMBERS in problem
                failed[op].append(NodeSettings(settings.required) if wrong else settings)
    return dict(worked), failed


def _to_blame(
    nodes: Sequence[Described], worked: Mapping[str, Sequence[NodeSettings]]
) -> list[Described]:
    """The nodes of a new kind; failing that, those with a new value; failing that, all."""

    def kinds(settings: NodeSettings) -> dict[str, str]:
        return {name: setting.kind for name, setting in settings.with_details().items()}

    return (
        [(op, new) for op, new in nodes if kinds(new) not in map(kinds, worked.get(op, ()))]
        or [(op, new) for op, new in nodes if new not in worked[op]]
        or [(op, new) for op, new in nodes if op not in _IN_EVERY_CASE]
    )
