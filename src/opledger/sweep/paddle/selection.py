"""Which cases the sweep has, and which of their models it keeps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from opledger.domain.targets import Traits
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM
from opledger.frameworks.paddle.release_settings import is_plumbing
from opledger.sweep.paddle import protos, variation
from opledger.sweep.paddle.cases import PaddleCase, expressions
from opledger.sweep.paddle.lab import Lab
from opledger.sweep.paddle.models import SavedModel, Saver
from opledger.sweep.paddle.nodes import NodeReader, Signatures, SweptNode

Depth = Literal["every variation", "types and empty tensors", "no variation"]
"""How far to vary the cases of the operators that an earlier saver has too."""

Feature = tuple[str, str, str, str]
"""A dialect, an operator, one of its settings and a value. A variation must bring a new one."""

SEEDS = (0, 1)
LISTINGS = ("operators", "consumers", "special", "chains", "neighbours", "networks")
_LARGEST_WEIGHTS_BYTES = 10_000_000
_MODELS_PER_OPERATOR = 1
"""Each saver keeps so many, since its way of writing an operator may be its own."""
_CONSTANTS = ("full", "full_int_array", "fill_constant", "scale")
"""Saving adds these to the models of other operators."""


def written_cases(saver: Saver) -> list[PaddleCase]:
    listings = ("fluid",) if saver.release.startswith("1.") else LISTINGS
    return [PaddleCase.written(text) for listing in listings for text in expressions(listing)]


def base_cases(lab: Lab, saver: Saver) -> list[PaddleCase]:
    """The examples in the release's own docstrings, and the written-out cases."""
    examples = [] if saver.release.startswith("1.") else lab.examples(saver.release)
    return examples + written_cases(saver)


def saved(lab: Lab, saver: Saver, cases: Iterable[PaddleCase]) -> list[SavedModel]:
    distinct = list({case.key: case for case in cases}.values())
    models = [model for model in lab.save(saver, distinct) if not isinstance(model, str)]
    return [model for model in models if len(model.weights) <= _LARGEST_WEIGHTS_BYTES]


def held_out(lab: Lab, saver: Saver, seed: int, step: int = 1) -> list[SavedModel]:
    """A random variation of every `step`th base case, for judging the rules and the coverage."""
    bases = [model.case for model in saved(lab, saver, base_cases(lab, saver))]
    cases = [
        replace(case, seed=seed) if case.is_network else variation.at_random(case, seed)
        for index, case in enumerate(bases)
        if (index + seed) % step == 0 or case.is_network
    ]
    return lab.stable(saved(lab, saver, cases))


class Selection:
    """Gathers the models of one saver after another. A later one adds only what is new."""

    def __init__(self, lab: Lab, signatures: Mapping[str, Signatures], reader: NodeReader) -> None:
        self.models: list[SavedModel] = []
        self._lab, self._signatures, self._reader = lab, signatures, reader
        self._seen: set[Feature] = set()
        self._counts: Counter[tuple[Saver, str]] = Counter()

    def add(self, saver: Saver, depth: Depth) -> None:
        lab, is_first = self._lab, depth == "every variation"
        earlier = {op for dialect, op, *_ in self._seen if dialect == _dialect(saver)}
        bases = saved(lab, saver, base_cases(lab, saver))
        bases += lab.stable(saved(lab, saver, self._guesses(saver, bases)))
        wanted = bases if is_first else list(self._worth_keeping(bases))
        simplest = [] if depth == "no variation" else self._simplest(bases).values()
        bases = lab.stable(list(dict.fromkeys([*wanted, *simplest])))
        kept = lab.stable(wanted)
        self._keep(kept)
        cases = [
            replace(model.case, further=index)
            for model in kept
            for index in range(min(model.unused_results, 6))
        ]
        later: Depth = depth if depth == "no variation" else "every variation"
        planned = [
            case
            for op, model in self._simplest(bases).items()
            for case in self._variations(op, model, depth if op in earlier else later)
        ]
        if is_first:
            small = [model.case for model in bases if not model.case.is_network]
            cases += [variation.at_random(case, seed) for seed in SEEDS for case in small]
        known = {model.case.key for model in kept}
        varied = saved(lab, saver, (case for case in planned + cases if case.key not in known))
        for model in lab.stable([model for model in varied if self._is_new(model)]):
            if self._is_new(model):
                self._keep([model])

    def _nodes(self, model: SavedModel) -> list[SweptNode]:
        nodes = self._reader.nodes(model, model.saver.release)
        return [node for node in nodes if not is_plumbing(node.op)]

    def _keep(self, models: Sequence[SavedModel]) -> None:
        self.models += models
        for model in models:
            self._seen.update(self._features(model))
            self._counts.update({(model.saver, node.op) for node in self._nodes(model)})

    def _features(self, model: SavedModel) -> Iterator[Feature]:
        shapes = [each.values.shape for each in model.case.inputs.values() if each.is_data]
        empty = str([shape.index(0) > 0 for shape in shapes if 0 in shape])
        for node in self._nodes(model):
            yield node.dialect, node.op, "", empty
            for name, setting in node.required | node.details if node.op not in _CONSTANTS else ():
                yield node.dialect, node.op, name, setting.exact
            for name, setting in node.required:
                yield node.dialect, node.op, name, setting.kind

    def _is_new(self, model: SavedModel) -> bool:
        return not self._seen.issuperset(self._features(model))

    def _worth_keeping(self, models: Iterable[SavedModel]) -> Iterator[SavedModel]:
        counts = self._counts.copy()
        for model in models:
            operators = {(model.saver, node.op) for node in self._nodes(model)}
            is_rare = any(counts[each] < _MODELS_PER_OPERATOR for each in operators)
            if is_rare or model.case.is_network or self._is_new(model):
                counts.update(operators)
                yield model

    def _guesses(self, saver: Saver, bases: Sequence[SavedModel]) -> Iterator[PaddleCase]:
        """For the operators that no case has reached."""
        if saver.release.startswith("1."):
            return
        signatures = self._signatures[saver.release][PROGRAM]
        reached = {op for dialect, op, *_ in self._seen if dialect == PROGRAM}
        if not saver.pir:
            reached |= {node.op for model in bases for node in self._nodes(model)}
        for op in sorted(protos.inference_operators(signatures) - reached):
            yield from protos.guessed(signatures[op])

    def _simplest(self, models: Sequence[SavedModel]) -> dict[str, SavedModel]:
        """For each operator, the model with the fewest others. Examples come first, and win."""
        found: dict[str, tuple[tuple[int, bool], SavedModel]] = {}
        for model in models:
            ops = {node.op for node in self._nodes(model)}
            has_data = any(each.is_data for each in model.case.inputs.values())
            for op in sorted(ops) if not model.case.is_network else ():
                rank = len(ops - {op, *_CONSTANTS}), not has_data
                if op not in found or rank < found[op][0]:
                    found[op] = rank, model
        return {op: model for op, (_, model) in found.items()}

    def _variations(self, op: str, model: SavedModel, depth: Depth) -> Iterator[PaddleCase]:
        signatures = self._signatures[model.saver.release]
        case = model.case
        variations: list[variation.Variation] = []
        if depth != "no variation":
            variations += variation.EMPTIES
        if depth in ("every variation", "types and empty tensors"):
            kernels = Traits.of(signatures[_dialect(model.saver)].get(op)).cpu_dtypes
            dtypes = [dtype for dtype in variation.DTYPES if not kernels or dtype in kernels]
            variations += [partial(variation.retyped, dtype) for dtype in dtypes]
        if depth == "every variation":
            variations += [*variation.SHAPES, variation.with_narrow_indices]
            spelt = protos.with_defaults_written(case, signatures[PROGRAM])
            yield from (vary(spelt) for vary in variation.of_arguments(spelt))
        yield from (vary(case) for vary in variations)


def _dialect(saver: Saver) -> str:
    return PIR if saver.pir else PROGRAM
