"""Where a case of one node would blame that node for what OpenCV 4 does around it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opledger.domain.coverage import Coverage, Failure
from opledger.frameworks.onnx.settings import THREE_AXES
from opledger.sweep.onnx.building import Case, alone
from opledger.sweep.onnx.sweep import CaseOutcome

LOWEST_RANK = 2
"""Its bindings return a scalar or a vector as a matrix."""


def has_three_axes(case: Case) -> bool:
    """Its Python bindings take such an input for an image with channels, unless told otherwise."""
    return any(array.ndim == 3 for array in case.feeds.values())


def misreads_three_axes(plain: Sequence[CaseOutcome], told: Sequence[CaseOutcome]) -> bool:
    working = {id(case) for case, outcome, _ in told if outcome == "works"}
    return any(id(case) in working for case, outcome, _ in plain if outcome != "works")


def doubting_three_axes(coverage: Mapping[str, Coverage]) -> dict[str, Coverage]:
    """For every operator, since one that takes the image may hand it on."""
    doubt = Failure(settings={THREE_AXES: "of three axes"})

    def doubting(each: Coverage) -> Coverage:
        trials = tuple(
            old.model_copy(update={"failed": (*old.failed, doubt)}) if old.worked else old
            for old in each.trials
        )
        return each.model_copy(update={"trials": trials})

    return {op: doubting(each) for op, each in coverage.items()}


def with_shapes_from_patterns(outcomes: Sequence[CaseOutcome]) -> Iterator[CaseOutcome]:
    """It computes a fixed shape as it loads, but cannot return one: only patterns show that."""
    seen = set()
    for case, outcome, _ in outcomes:
        for node in case.nodes if case.is_pattern and outcome == "works" else ():
            if node.computes_fixed_shape:
                seen.add((node.op, node.version))
                single = alone(node)
                yield replace(case, subject=single, nodes=[single], is_pattern=False), outcome, None
    for case, outcome, error in outcomes:
        node = case.subject
        is_replaced = node.computes_fixed_shape and (node.op, node.version) in seen
        if case.is_pattern or outcome == "works" or not is_replaced:
            yield case, outcome, error
