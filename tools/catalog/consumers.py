"""The profiles of the tools that read Paddle's models, measured by running them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from conformance.consumers import survey, trials
from opledger import Attribute, Provenance, Signature, Snapshot
from opledger.frameworks.paddle.consumers import ABSENT, Aspect, aspects_of, details_of, has

Aspects = Mapping[str, Aspect]
Described = tuple[str, Aspects, Aspects]
"""A node's operator, its aspects, and those together with its details."""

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
_LONGEST_COMBINATION = 2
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
        op: {attr.name: attr.type for known in signatures for attr in known.attrs if attr.extra}
        for op, signatures in paddle.items()
    }
    observed = [(one.problem, list(_describe(one))) for one in survey.observe(ref)]
    worked, failed = sort_nodes(observed)
    signatures = {}
    for op in sorted(trials.operators(ref, paddle) | worked.keys()):
        if op in worked:
            signatures[op] = signature_of(op, worked[op], failed[op], hints.get(op, {}))
        elif not op.startswith("__"):  # those are made by the optimiser's own passes
            signatures[op] = Signature(op=op, dialect="program", traits={"measured": False})
    return Snapshot(
        signatures={"program": signatures},
        evidence="runtime",
        facts={**survey.FACTS, **_TOOLS[ref.partition("@")[0]]},
        provenance=Provenance(source=ref.replace("@", " ")),
    )


def _describe(observation: survey.Observation) -> Iterator[Described]:
    weights = observation.program.persistables()
    for node in observation.program.nodes():
        # Every model has feed and fetch, so they say nothing about why one fails.
        plain = node.op in ("feed", "fetch")
        aspects = {} if plain else aspects_of(node, weights)
        yield node.op, aspects, {} if plain else aspects | details_of(node)


def sort_nodes(
    observed: Sequence[tuple[str, Sequence[Described]]],
) -> tuple[dict[str, list[Described]], dict[str, list[Described]]]:
    """By operator, the nodes of the models that worked, and those to blame in the others."""
    worked: dict[str, list[Described]] = defaultdict(list)
    failed: dict[str, list[Described]] = defaultdict(list)
    for problem, nodes in observed:
        for node in () if problem else nodes:
            if node not in worked[node[0]]:
                worked[node[0]].append(node)
    for problem, nodes in observed:
        if problem:
            suspects = _suspects(nodes, worked)
            if all(
                op in worked for op, _, _ in suspects
            ):  # else one that never worked is the cause
                for op, aspects, details in suspects:
                    # Wrong numbers may come of the input's values, so its shape is no excuse.
                    failed[op].append(
                        (op, aspects, aspects if _WRONG_NUMBERS in problem else details)
                    )
    return dict(worked), failed


def _suspects(
    nodes: Sequence[Described], worked: Mapping[str, Sequence[Described]]
) -> list[Described]:
    """The nodes of a new kind; failing that, those with a new value; failing that, all."""

    def kinds(node: Described) -> dict[str, str]:
        return {name: aspect.kind for name, aspect in node[2].items()}

    return (
        [node for node in nodes if kinds(node) not in map(kinds, worked.get(node[0], ()))]
        or [node for node in nodes if node not in worked[node[0]]]
        or [node for node in nodes if node[0] not in _IN_EVERY_CASE]
    )


def signature_of(
    op: str, worked: Sequence[Described], failed: Sequence[Described], hints: Mapping[str, str]
) -> Signature:
    if op in ("feed", "fetch"):
        return Signature(op=op, dialect="program")
    names = sorted({name for _, aspects, _ in worked for name in aspects})
    values = {name: _generalised([aspects.get(name) for _, aspects, _ in worked]) for name in names}
    doubtful = []
    for _, aspects, details in failed:
        covered = all(
            any(has(aspects, name, value) for value in values.get(name, [ABSENT]))
            for name in (aspects.keys() | values.keys()) - (hints.keys() - values.keys())
        )
        if covered:
            good = [plain if details == aspects else full for _, plain, full in worked]
            doubtful += [found for found in _telling(details, good) if found not in doubtful]
    traits = {"worked": _compact(values)} | ({"failed": _compact(doubtful)} if doubtful else {})
    attrs = [
        Attribute(name=name, type=type, optional=True, extra=True)
        for name, type in sorted(hints.items())
        if name not in values
    ]
    return Signature(op=op, dialect="program", attrs=tuple(attrs), traits=traits)


def _generalised(seen: Sequence[Aspect | None]) -> list[str]:
    """One value may have worked by being ignored. Two different ones stand for their kinds."""
    present = {aspect for aspect in seen if aspect}
    values = {aspect.kind if len(present) > 1 else aspect.exact for aspect in present}
    return sorted(values | ({ABSENT} if None in seen else set()))


def _telling(bad: Aspects, good: Sequence[Aspects]) -> list[dict[str, str]]:
    """All the shortest combinations of a failed node's aspects that no working node has.

    If there is none, the outcome depends on sizes or values: then every node like it is doubtful.
    """
    names = sorted({*bad, *(name for aspects in good for name in aspects)})
    facts = [(name, bad[name].kind if name in bad else ABSENT) for name in names]
    facts = [fact for fact in facts if not all(has(aspects, *fact) for aspects in good)]
    for length in range(1, _LONGEST_COMBINATION + 1):
        found = [
            dict(chosen)
            for chosen in combinations(facts, length)
            if not any(all(has(aspects, *fact) for fact in chosen) for aspects in good)
        ]
        if found:
            return found
    return [dict(facts)]


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
