"""Saves cases and runs models on the installed releases. Nothing is done twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from opledger.ledger.progress import show_progress
from opledger.store.files import StrPath
from opledger.sweep.paddle.cache import SweepCache, digest_of
from opledger.sweep.paddle.cases import FEEDS, Input, PaddleCase, from_plain
from opledger.sweep.paddle.comparing import Outputs, RunDifference, difference
from opledger.sweep.paddle.jobs import JobResult, Worker
from opledger.sweep.paddle.models import SavedModel, Saver
from opledger.sweep.paddle.packing import Pack, can_share, has_channels_last, pack, prefix

T = TypeVar("T")

_JOBS_PER_BATCH = 1000
_RUNS_PER_BATCH = 30_000
_WORKERS_KEPT = 10
_PACK_SIZES = (48, 6)
_PERTURBED = {"MALLOC_PERTURB_": "165"}
_AGAIN = "the given inputs again"


class Engine(NamedTuple):
    """The CPU Predictor of one release."""

    release: str
    onednn: bool = False

    @property
    def ref(self) -> str:
        return f"paddle{'-onednn' * self.onednn}@{self.release}"


class Lab:
    def __init__(self, python_of: Callable[[str], StrPath], folder: Path) -> None:
        """`python_of` gives the interpreter that has a release. `folder` keeps the results."""
        self._python_of = python_of
        self.cache = SweepCache(folder)
        self._workers: dict[tuple[str, ...], Worker] = {}
        self._packs: dict[tuple[str, ...], Pack] = {}
        self._failed_last: dict[bool, set[str]] = {False: set(), True: set()}
        self._differences: dict[tuple[str, str], RunDifference | None] = {}
        self._reproduced: set[tuple[str, str]] = set()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers.values():
            worker.close()
        self.cache.close()

    def examples(self, release: str) -> list[PaddleCase]:
        """The calls that the examples in this release's docstrings make."""
        known = self.cache.section("examples")
        if release not in known:
            (names,) = self._perform(release, "examples", [{"seconds": 60}])
            jobs = [{"function": name, "seconds": 10} for name in names.items]
            calls = [call for one in self._perform(release, "examples", jobs) for call in one.items]
            self.cache.put("examples", {release: calls})
        return [
            PaddleCase(
                text, {n: Input(from_plain(v), data) for n, (v, data) in inputs.items()}, choices=c
            )
            for text, inputs, c in self.cache.value(known[release])
        ]

    def save(self, saver: Saver, cases: Sequence[PaddleCase]) -> list[SavedModel | str]:
        """For each case, its model or the reason why this release cannot save it."""
        section = f"saved by {saver}"
        known = self.cache.section(section)
        missing = {case.key: case for case in cases if case.key not in known}
        for batch in _batches(list(missing.values()), _JOBS_PER_BATCH, f"Saving with {saver}"):
            jobs, flag = [case.job() for case in batch], str(int(saver.pir))
            done = self._perform(saver.release, "save", jobs, FLAGS_enable_pir_api=flag)
            results = (one.error or one.items[0] for one in done)
            self.cache.put(section, dict(zip([case.key for case in batch], results, strict=True)))
        found = ((case, self.cache.value(known[case.key])) for case in cases)
        return [one if isinstance(one, str) else SavedModel.of(c, saver, *one) for c, one in found]

    def stable(self, models: Sequence[SavedModel]) -> list[SavedModel]:
        """Those that their own release runs, twice with one result. Stray memory would differ."""
        known = self.cache.section("expected")
        waiting = defaultdict(list)
        for model in models:
            if model.key not in known:
                waiting[model.saver.release].append(model)
        for release, group in waiting.items():
            for batch in _batches(group, _JOBS_PER_BATCH, f"Running on {release}"):
                self._find_expected(release, batch)
        nothing = digest_of({})
        return [model for model in models if known[model.key] != nothing]

    def expected(self, model: SavedModel) -> Outputs:
        """What the saving release gives with oneDNN off. `stable` must have passed the model."""
        found: Outputs = self.cache.value(self._expected_digest(model))
        return found

    def run(self, engine: Engine, models: Sequence[SavedModel]) -> list[RunDifference | None]:
        """For each stable model or migration of one, how it departs from the expected results."""
        known = self.cache.section(engine.ref)
        missing = list({model.key: model for model in models if model.key not in known}.values())
        for batch in _batches(missing, _RUNS_PER_BATCH, f"Running on {engine.ref}"):
            self._run_missing(engine, batch)
        found = [self._difference(model, known[model.key]) for model in models]
        for model, one in zip(models, found, strict=True):
            if one:
                self._reproduced.add((model.key, known[model.key]))
            failed = self._failed_last[engine.onednn]
            (failed.add if one and one.outcome == "fails" else failed.discard)(model.key)
        return found

    def run_alone(self, engine: Engine, models: Sequence[SavedModel]) -> list[Outputs]:
        """The outputs for every set of inputs. Each model gets a Predictor of its own."""
        section = f"alone on {engine.ref}"
        known = self.cache.section(section)
        missing = [model for model in models if model.key not in known]
        found = self._alone(engine, missing, lambda model: model.feeds)
        self.cache.put(section, {model.key: outputs for model, outputs in found})
        return [self.cache.value(known[model.key]) for model in models]

    def _perform(
        self, release: str, task: str, jobs: Sequence[Mapping[str, Any]], **variables: str
    ) -> list[JobResult]:
        if not jobs:
            return []
        key = release, task, *variables.values()
        if key not in self._workers:
            if len(self._workers) == _WORKERS_KEPT:
                self._workers.pop(next(iter(self._workers))).close()
            self._workers[key] = Worker(self._python_of(release), task, variables)
        return self._workers[key].perform(jobs)

    def _expected_digest(self, model: SavedModel) -> str:
        return self.cache.section("expected")[(model.original or model).key]

    def _difference(self, model: SavedModel, result: str) -> RunDifference | None:
        if result == self._expected_digest(model):
            return None
        if (model.key, result) not in self._differences:
            found = difference(model, self.cache.value(result), self.expected(model))
            self._differences[model.key, result] = found
        return self._differences[model.key, result]

    def _find_expected(self, release: str, models: Sequence[SavedModel]) -> None:
        engine, first = Engine(release), {}
        for model, outputs in self._alone(engine, models, lambda model: [*model.feeds, _AGAIN]):
            ran = {feed: v for feed, v in outputs.items() if not isinstance(v, str)}
            if "given" in ran:
                leaves_traces = ran.pop(_AGAIN, ran["given"]) != ran["given"]
                first[model] = {"given": ran["given"]} if leaves_traces else ran
        again, left = self._packed(engine, list(first), first.__getitem__, _PERTURBED)
        again += self._alone(engine, left, first.__getitem__, variables=_PERTURBED)
        expected: dict[str, Outputs] = {model.key: {} for model in models}
        for model, outputs in again:
            kept = {
                feed: wanted
                for feed, wanted in first[model].items()
                if feed in outputs and not difference(model, outputs, {feed: wanted})
            }
            expected[model.key] = kept if "given" in kept else {}
        self.cache.put("expected", expected)

    def _run_missing(self, engine: Engine, models: Sequence[SavedModel]) -> None:
        failed = self._failed_last[engine.onednn]
        likely = [model for model in models if model.key not in failed]
        ran, left = self._packed(engine, likely, self.expected, {})
        left += [model for model in models if model.key in failed]
        # A difference may come of a neighbour in the pack, unless it was seen before.
        kept, doubtful = {}, []
        for model, outputs in ran:
            is_new = (model.key, digest_of(outputs)) not in self._reproduced
            found = difference(model, outputs, self.expected(model)) if is_new else None
            if found and not found.needs:
                doubtful.append(model)
            else:
                kept[model.key] = outputs
        alone = self._alone(engine, doubtful + left, self.expected)
        self.cache.put(engine.ref, kept | {model.key: outputs for model, outputs in alone})

    def _alone(
        self,
        engine: Engine,
        models: Sequence[SavedModel],
        feeds_of: Callable[[SavedModel], Iterable[str]],
        variables: Mapping[str, str] | None = None,
    ) -> list[tuple[SavedModel, Outputs]]:
        names = [list(feeds_of(model)) for model in models]
        jobs = [
            _job(engine, model, model.suffix, [_feed(model, name) for name in feeds])
            for model, feeds in zip(models, names, strict=True)
        ]
        done = self._perform(engine.release, "predict", jobs, **variables or {})
        return list(zip(models, map(_outputs, names, done), strict=True))

    def _packed(
        self,
        engine: Engine,
        models: Sequence[SavedModel],
        feeds_of: Callable[[SavedModel], Iterable[str]],
        variables: Mapping[str, str],
    ) -> tuple[list[tuple[SavedModel, Outputs]], list[SavedModel]]:
        """The outputs of the models whose packs ran, and the other models."""
        ran: list[tuple[SavedModel, Outputs]] = []
        left = [model for model in models if not can_share(model)]
        waiting = [model for model in models if can_share(model)]
        for size in _PACK_SIZES:
            groups = list(_groups(waiting, size))
            packs = [self._pack(group) for group in groups]
            jobs = [
                _job(engine, joined, group[0].suffix, _joined_feeds(group, feeds_of))
                for group, joined in zip(groups, packs, strict=True)
            ]
            done = self._perform(engine.release, "predict", jobs, **variables)
            waiting = []
            for group, joined, result in zip(groups, packs, done, strict=True):
                if result.error or any(isinstance(item, str) for item in result.items):
                    waiting += group
                else:
                    ran += _unpacked(group, joined, result, feeds_of)
        return ran, left + waiting

    def _pack(self, group: Sequence[SavedModel]) -> Pack:
        key = tuple(model.key for model in group)
        if key not in self._packs:
            self._packs[key] = pack(group)
        return self._packs[key]


def _batches(items: Sequence[T], size: int, label: str) -> Iterator[Sequence[T]]:
    if items:
        with show_progress.get()(label, len(items)) as advance:
            for start in range(0, len(items), size):
                yield items[start : start + size]
                advance(min(start + size, len(items)))


def _groups(models: Sequence[SavedModel], size: int) -> Iterator[list[SavedModel]]:
    """Neighbours of one saver. A group ends at a member that its key picks, so that leaving a model
    out changes no other group, and the packs of one release serve for the next."""
    group: list[SavedModel] = []
    for model in models:
        if group and (model.saver, not model.original) != (group[0].saver, not group[0].original):
            yield group
            group = []
        group.append(model)
        if int(model.key, 16) % size == 0 or len(group) == 2 * size:
            yield group
            group = []
    if group:
        yield group


def _job(
    engine: Engine, model: SavedModel | Pack, suffix: str, feeds: Sequence[Any]
) -> dict[str, Any]:
    seconds = 0.25 + (len(model.program) + len(model.weights)) / 200_000
    files = {"program": model.program, "weights": model.weights, "suffix": suffix}
    taints = engine.onednn and has_channels_last(model.program)
    return {**files, "feeds": feeds, "onednn": engine.onednn, "seconds": seconds, "taints": taints}


def _feed(model: SavedModel, name: str) -> Any:
    return model.feeds["given" if name == _AGAIN else name]


def _outputs(feeds: Sequence[str], result: JobResult) -> Outputs:
    return dict(zip(feeds, [*result.items, *filter(None, [result.error])], strict=False))


def _joined_feeds(
    group: Sequence[SavedModel], feeds_of: Callable[[SavedModel], Iterable[str]]
) -> list[dict[str, Any]]:
    """Each of FEEDS. A model that lacks one gets its given inputs again."""
    valid = [set(feeds_of(model)) for model in group]
    return [
        {
            prefix(position) + name: values
            for position, model in enumerate(group)
            for name, values in model.feeds[feed if feed in valid[position] else "given"].items()
        }
        for feed in FEEDS
    ]


def _unpacked(
    group: Sequence[SavedModel],
    joined: Pack,
    result: JobResult,
    feeds_of: Callable[[SavedModel], Iterable[str]],
) -> Iterator[tuple[SavedModel, Outputs]]:
    by_feed = dict(zip(FEEDS, result.items, strict=True))
    ends = list(accumulate(joined.output_counts))
    for model, start, end in zip(group, [0, *ends], ends, strict=False):
        yield model, {feed: by_feed[feed][start:end] for feed in feeds_of(model)}
