"""Measures one consumer: runs the models, then what its coverage makes of those that went wrong."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from opledger import Ledger, Snapshot
from opledger.analysis.converter import Converter
from opledger.analysis.findings import Finding
from opledger.analysis.framework import Conversion
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import NodeView
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.coverage import Coverage, Setting, Trials
from opledger.domain.signatures import Signature
from opledger.domain.targets import Reader, TargetProfile
from opledger.frameworks.paddle.consumers.geometry import SIGNS
from opledger.frameworks.paddle.consumers.retyping import NONE, changed_weights, converted
from opledger.frameworks.paddle.consumers.settings import settings_of, weights_of
from opledger.frameworks.paddle.consumers.widening import with_scalars_as_vectors
from opledger.frameworks.paddle.consumers.work_arounds.building import WORK_AROUNDS
from opledger.frameworks.paddle.conversion import convert
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM
from opledger.frameworks.paddle.origin import origin_of
from opledger.frameworks.paddle.release_settings import covered_as, is_plumbing
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.store.sqlite import SqliteStore
from opledger.sweep.paddle.cases import from_plain
from opledger.sweep.paddle.comparing import Outputs, RunDifference, difference
from opledger.sweep.paddle.lab import Lab
from opledger.sweep.paddle.models import SavedModel
from opledger.sweep.paddle.nodes import SweptNode
from tools import envs
from tools.catalog.build import read_rules
from tools.catalog.paddle_sweep import open_lab
from tools.consumers import cases
from tools.consumers.coverage import Observation, coverage_of
from tools.consumers.lab import CONSUMERS, FEEDS, ConsumerLab, reads_pir

Results = dict[str, Observation | Sequence[Finding] | None]
"""By a model's key, the run of its migration, or the findings that refused one, if it was tried."""

_EXPLORATIONS = ("undisputed", "all", "undisputed", "all")
_MOST_ROUNDS = 4
_LARGEST_INPUT = 1e6
_ANY_CONSUMER = "consumer@1"
"""One without rules."""
_SELECTIONS = (b"arg_m", b"argm", b"argsort", b"top_k", b"topk", b"nms")


def reader_of(ref: str, weight_types: tuple[str, ...] = ()) -> Reader:
    dialects, release = ((PIR, PROGRAM), "3.0.0") if reads_pir(ref) else ((PROGRAM,), "2.6.2")
    return Reader(dialects=dialects, compared_with=release, weight_types=weight_types)


class _Hopeful(Trials):
    """Doubts only what has gone wrong, so that the nodes of work-arounds get their first run."""

    def untried(self, required: object) -> list[str]:
        return []


class _Draft(Target):
    """A consumer with its rules, and what has been measured so far."""

    def __init__(
        self,
        timeline: RegistryTimeline,
        name: str,
        weight_types: tuple[str, ...] = (),
        listed: set[str] | None = None,
        coverage: Mapping[str, Mapping[str, Coverage]] | None = None,
        is_hopeful: bool = False,
    ) -> None:
        super().__init__(timeline, name, None)
        reader = reader_of(self.ref, weight_types)
        self.profile = TargetProfile(measured_on=name, reads={"paddle": reader})
        self.dialects = () if listed is None else (PROGRAM,)
        self._listed, self._measured, self._is_hopeful = listed, coverage, is_hopeful

    def signature(self, op: str, dialect: str) -> Signature | None:
        return Signature(op=op, dialect=dialect) if op in (self._listed or ()) else None

    def trials(self, op: str, dialect: str, version: int | None = None) -> Trials | None:
        found = (self._measured or {}).get(dialect, {}).get(op)
        if self._measured is None or (found is None and self._is_hopeful):
            return None
        trials = found.trials[0] if found else Trials()
        return _Hopeful.model_construct(**dict(trials)) if self._is_hopeful else trials


@dataclass(frozen=True)
class Measurement:
    listed: set[str] | None
    weight_types: tuple[str, ...]
    coverage: dict[str, dict[str, Coverage]]
    first: Sequence[Observation]
    """Of each sampled model, with only the rules applied."""
    last: Results
    """Of each model that needed more."""


class ConsumerSweep:
    def __init__(self, lab: Lab, ledger: Ledger, releases: Mapping[str, Snapshot]) -> None:
        self.lab, self._ledger, self._releases = lab, ledger, releases
        self.folder = envs.sweep_home()
        self._paddle = RegistryTimeline(ledger, "paddle")
        self._nodes: dict[tuple[str, str], tuple[SweptNode, ...]] = {}
        self._expected: dict[str, Outputs] = {}
        self._shared: dict[SweptNode, SweptNode] = {}

    @cached_property
    def _candidates(self) -> list[tuple[SavedModel, bool]]:
        signatures = {name: release.signatures for name, release in self._releases.items()}
        return list(cases.candidates(self.lab, signatures))

    @cached_property
    def _program_descs(self) -> list[SavedModel]:
        """PIR models are converted, as `migrate` would before it asks a consumer."""
        draft = self._draft(_ANY_CONSUMER)
        converted = (
            (self._as_saved(model, draft) if model.saver.pir else model, is_common)
            for model, is_common in self._candidates
        )
        return self._sample(((m, common) for m, common in converted if m), "2.6.2")

    @cached_property
    def _pir_models(self) -> list[SavedModel]:
        """As saved and as migrated, and the ProgramDescs that bring a new value."""
        release, models = self._paddle.release("3.0.0"), []
        for model, is_common in self._candidates:
            if model.saver.pir:
                older = self._rewritten(model, self._convert(model, release))
                models += [(older, is_common)] * bool(older) + [(model, False)]
        models += [(model, False) for model, _ in self._candidates if _is_written(model)]
        return self._sample(models, "3.0.0")

    def _as_saved(self, model: SavedModel, draft: Target) -> SavedModel | None:
        return self._rewritten(model, self._convert(model, draft))

    def _sample(self, models: Iterable[tuple[SavedModel, bool]], release: str) -> list[SavedModel]:
        seen, kept = set(), []
        for model, is_common in models:
            nodes = self.nodes(model, release)
            new = {(n.dialect, n.op, name, s.kind) for n in nodes for name, s in n.required}
            new |= {
                (n.dialect, n.op, name, s.exact)
                for n in nodes
                for name, s in n.required
                if name.startswith("the rank")
            }
            if is_common:  # the sizes that it is run on may matter, though no node shows them
                sizes = tuple(each.values.shape for each in model.case.inputs.values())
                new.add((frozenset(nodes), sizes))
            if not new <= seen:
                seen |= new
                kept.append(cases.with_a_weight(model))
        return kept

    def nodes(self, model: SavedModel, release: str) -> tuple[SweptNode, ...]:
        """The distinct ones, with the settings that `check` would give them."""
        if (model.key, release) not in self._nodes:
            program, found = model.read(), {}
            graph, weights = OperatorGraph.of(program), weights_of(program)
            sources = origin_of(program, self._paddle, None).described_by
            for node in program.nodes():
                if not is_plumbing(node.op):
                    view = NodeView(node, program, graph, sources, self._paddle.release(release))
                    settings = settings_of(view, weights)
                    items = (frozenset(each.items()) for each in settings[:2])
                    swept = SweptNode(node.dialect, covered_as(node.op, node.dialect), *items)
                    found[self._shared.setdefault(swept, swept)] = None
            self._nodes[model.key, release] = tuple(found)
        return self._nodes[model.key, release]

    def _draft(self, ref: str, *measured: object, **options: bool) -> _Draft:
        registry, _, name = ref.partition("@")
        timeline = RegistryTimeline(self._ledger, registry)
        timeline.names = [each.partition("@")[2] for each in CONSUMERS if f"{registry}@" in each]
        return _Draft(timeline, name, *measured, **options)

    def _convert(self, model: SavedModel, target: Target) -> Conversion:
        program = model.read()
        origin = origin_of(program, self._paddle, None)
        return convert(program, OperatorGraph.of(program), origin, Converter(target), "migrate")

    def _rewritten(self, model: SavedModel, conversion: Conversion) -> SavedModel | None:
        if any(finding.blocks for finding in conversion.findings):
            return None
        if not conversion.rewrites:
            return model
        changes, weights = changed_weights(model.read(), conversion.result), model.weights
        if any(changes):
            weights = b"".join(converted(changes, io.BytesIO(weights)))
        files = {"program": conversion.result.data, "weights": weights}
        return replace(model, **files, original=model.original or model)

    def expected(self, model: SavedModel) -> Outputs:
        """Without extreme inputs, and those on which the order of equal values would tell."""
        if (key := (model.original or model).key) not in self._expected:
            self._expected[key] = self._ordinary_results(model)
        return self._expected[key]

    def _ordinary_results(self, model: SavedModel) -> Outputs:
        selects = any(word in (model.original or model).program for word in _SELECTIONS)
        return {
            feed: outputs
            for feed, outputs in self.lab.expected(model).items()
            if feed in FEEDS and _is_ordinary(model, feed, selects)
            if all(np.isfinite(from_plain(each)).all() for each in outputs)
        }

    def observe(self, tool: ConsumerLab, models: Sequence[SavedModel]) -> list[Observation]:
        release = str(reader_of(tool.ref).compared_with)
        return [
            Observation(model, self.nodes(model, release), self.difference(model, outputs))
            for model, outputs in zip(models, tool.run(models), strict=True)
        ]

    def difference(self, model: SavedModel, outputs: Outputs) -> RunDifference | None:
        if isinstance(outputs["given"], str):
            return RunDifference("fails", outputs["given"])
        expected = self.expected(model)
        count = len(next(iter(expected.values())))  # without that of `reading_a_weight`
        got = {feed: v if isinstance(v, str) else v[:count] for feed, v in outputs.items()}
        return difference(model, got, expected)

    def measure(self, ref: str) -> Measurement:
        release = str(reader_of(ref).compared_with)
        models = self._pir_models if reads_pir(ref) else self._program_descs
        models = [m for m in models if self.expected(m) and _tries_signs(m, self.nodes(m, release))]
        with ConsumerLab(ref, self.folder) as tool:
            listed = tool.operators(self._operators)
            probes = cases.by_weight_kind(self.lab)
            loaded = zip(probes, self.observe(tool, [*probes.values()]), strict=True)
            weight_types = tuple(kind for kind, each in loaded if not each.difference)
            if NONE not in weight_types:
                models = [*map(cases.reading_a_weight, models)]
            draft = partial(self._draft, ref, weight_types)

            def lacking(model: SavedModel) -> set[str]:
                return {n.op for n in self.nodes(model, release)} - listed if listed else set()

            first = self._migrate(tool, draft(), [m for m in models if not lacking(m)])
            first = {key: run for key, run in first.items() if isinstance(run, Observation)}
            waiting = [m for m in models if m.key not in first or first[m.key].difference]
            # Where 0-D tensors are the trouble, only a run without them clears the other nodes.
            widened = filter(None, (self._widened(m, release) for m in waiting if not lacking(m)))
            runs = [*first.values(), *self._migrate(tool, draft(), widened).values()]
            observed = {run.model.key: run for run in runs if isinstance(run, Observation)}
            hopeful = [m for m in waiting if all(op in WORK_AROUNDS for op in lacking(m))]
            self._explore(tool, partial(draft, listed), hopeful, observed)
            last = self._settle(tool, partial(draft, listed), hopeful, observed)
        last |= {model.key: None for model in waiting if model.key not in last}
        coverage = coverage_of(observed.values())
        return Measurement(listed, weight_types, coverage, [*first.values()], last)

    def _migrate(self, tool: ConsumerLab, draft: Target, models: Iterable[SavedModel]) -> Results:
        conversions = {model: self._convert(model, draft) for model in models}
        made = {m: r for m, each in conversions.items() if (r := self._rewritten(m, each))}
        runs = dict(zip(made, self.observe(tool, [*made.values()]), strict=True))
        return {model.key: runs.get(model) or each.findings for model, each in conversions.items()}

    def _explore(
        self, tool: ConsumerLab, draft: Callable, waiting: list[SavedModel], observed: dict
    ) -> None:
        """Run work-arounds whose nodes are not yet known to work."""
        for doubts in _EXPLORATIONS:
            target = draft(coverage_of(observed.values(), doubts), is_hopeful=True)
            runs = _add_runs(observed, self._migrate(tool, target, waiting))
            waiting = [m for m in waiting if m.key not in runs or runs[m.key].difference]

    def _settle(
        self, tool: ConsumerLab, draft: Callable, models: list[SavedModel], observed: dict
    ) -> Results:
        """Migrate as for a user, until nothing that the coverage lets pass goes wrong."""
        results: Results = {}
        for _ in range(_MOST_ROUNDS):
            target = draft(coverage_of(observed.values()))
            results |= (found := self._migrate(tool, target, models))
            runs = _add_runs(observed, found)
            if not (models := [m for m in models if m.key in runs and runs[m.key].difference]):
                break
        return results

    def _widened(self, model: SavedModel, release: str) -> SavedModel | None:
        program = model.read()
        if program.dialect == PIR:
            return None
        origin = origin_of(program, self._paddle, None)
        widened = with_scalars_as_vectors(program, origin, self._paddle.release(release))
        return widened and replace(model, program=widened.data, original=model.original or model)

    @cached_property
    def _operators(self) -> set[str]:
        return {op for each in self._releases.values() for op in each.signatures.get(PROGRAM, ())}


def _is_written(model: SavedModel) -> bool:
    return not model.saver.pir and model.case.key in cases.common_keys()


def _add_runs(observed: dict[str, Observation], results: Results) -> dict[str, Observation]:
    """Returns them, by the key of the model that each is a migration of."""
    runs = {key: run for key, run in results.items() if isinstance(run, Observation)}
    observed.update((run.model.key, run) for run in runs.values())
    return runs


def _tries_signs(model: SavedModel, nodes: Sequence[SweptNode]) -> bool:
    """Whether a division that may meet negative integers does."""
    if not any((SIGNS, Setting.literal("any")) in node.required for node in nodes):
        return True
    arrays = (each.values for each in model.case.inputs.values())
    return any(each.dtype.kind == "i" and each.min() < -9 for each in arrays)


def _is_ordinary(model: SavedModel, feed: str, selects: bool) -> bool:
    arrays = {name: from_plain(values) for name, values in model.feeds[feed].items()}
    if any(np.abs(each.astype("float64")).max() > _LARGEST_INPUT for each in arrays.values()):
        return False
    data = [each for name, each in arrays.items() if model.case.inputs[name].is_data]
    searched = (data or [*arrays.values()][:1]) if selects else ()
    return all(len(np.unique(each)) == each.size for each in searched)


@contextmanager
def open_sweep(kept: Mapping[str, Snapshot]) -> Iterator[ConsumerSweep]:
    """`kept` has Paddle's releases. Their own coverage would only refuse cases."""
    releases = {ref[7:]: snapshot for ref, snapshot in kept.items() if ref.startswith("paddle@")}
    journal = Journal(SqliteStore.scratch("the sweep's ledger"), "opledger")
    with ExitStack() as stack:
        ledger = stack.enter_context(Ledger(Resolver(journal, with_catalog=False)))
        with ledger.batch():
            for name, snapshot in releases.items():
                if snapshot.evidence == "runtime":
                    ledger.import_release(f"paddle@{name}", replace(snapshot, coverage={}))
            for ref in (*CONSUMERS, _ANY_CONSUMER):
                ledger.import_release(ref, Snapshot())
            for registry, rule in read_rules():
                if registry == "paddle" or any(f"{registry}@" in ref for ref in CONSUMERS):
                    ledger.add_rule(rule, registry=registry)
        yield ConsumerSweep(stack.enter_context(open_lab()), ledger, releases)
