"""From the outcome of each case to each operator's coverage."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from opledger.domain.coverage import Coverage, Failure, NodeSettings, Trials
from opledger.frameworks.onnx.settings import FORM, NAME, SHARED_CONSTANT, SOURCE
from opledger.sweep.causes import Observation, Outcome, narrowed, summarise, vouches_for
from opledger.sweep.onnx.building import Case, Subject

Key = tuple[str, str, int]
"""A dialect, an operator and its version."""

_OF_NEIGHBOURS = (NAME, SHARED_CONSTANT, SOURCE)
_RELIABLE_SHARE = 0.75
_LONGEST_MESSAGE = 100
_NOISE = re.compile(
    r"""^.*(\.(cc|cpp|h|hpp):\d+:? | was\ false\.\ | OpKernelInfo&\) | friendly_name\ \S+)
    | ^\[ONNXRuntimeError\]\ :\ \d+\ :\ \w+\ : | \ in\ function\ '[^']*' | \ error: | \(\d+\)
    | \ node\ with\ name.* | \ the\ node\ \w+:| \ Summary:.* | \ >""",
    re.VERBOSE,
)
"""What a runtime says about its own source, or about our node, changes with every release."""


def coverage_of(
    outcomes: Iterable[tuple[Case, Outcome, str | None]],
) -> dict[str, dict[str, Coverage]]:
    alone: dict[Key, list[Observation]] = defaultdict(list)
    in_patterns: dict[Key, list[Observation]] = defaultdict(list)
    broken_patterns, patterned = [], set[Key]()
    for case, outcome, error in outcomes:
        patterned.update(map(_key, case.nodes if case.is_pattern else ()))
        observed = Observation(case.subject.settings, outcome, error and _shortened(error))
        if not case.is_pattern:
            alone[_key(case.subject)].append(observed)
        elif outcome == "works":
            for node in case.nodes:
                in_patterns[_key(node)].append(_without_form(Observation(node.settings, outcome)))
        else:
            broken_patterns.append((case, observed))
    trials = {key: _summarised(runs) for key, runs in alone.items()}
    # A fault that needs no neighbours goes first, since it may account for the others.
    for case, observed in sorted(broken_patterns, key=lambda each: bool(_sources(each[1]))):
        if all(vouches_for(trials.get(_key(n), Trials()), n.settings) for n in case.nodes):
            key = _key(case.subject)
            sources = _sources(observed)
            if sources.keys() == observed.settings.details.keys():  # the case is about these alone
                failure = Failure(settings=sources)
            else:
                failure = narrowed(_without_form(observed), sources, in_patterns[key])
            failed = (*trials[key].failed, failure)
            trials[key] = trials[key].model_copy(update={"failed": failed})
    return _by_operator(_with_inherited_faults(trials, patterned))


def _with_inherited_faults(trials: Mapping[Key, Trials], patterned: set[Key]) -> dict[Key, Trials]:
    """A version that no pattern has is doubted where neighbours broke the versions beside it."""
    found = dict(trials)
    for key in sorted(trials.keys() - patterned):
        versions = [each for each in patterned & trials.keys() if each[:2] == key[:2]]
        older = max((each for each in versions if each < key), default=None)
        newer = min((each for each in versions if each > key), default=None)
        failed = list(trials[key].failed)
        for failure in (each for near in (older, newer) if near for each in trials[near].failed):
            doubt = Failure(settings=failure.settings)
            if doubt not in failed and any(n.startswith(_OF_NEIGHBOURS) for n in doubt.settings):
                failed.append(doubt)
        found[key] = trials[key].model_copy(update={"failed": tuple(failed)})
    return found


def _sources(run: Observation) -> dict[str, str]:
    return {k: v.kind for k, v in run.settings.details.items() if k.startswith(_OF_NEIGHBOURS)}


def _summarised(runs: Sequence[Observation]) -> Trials:
    """Where many runs go wrong, the causes found cannot be trusted to be all that there are."""
    trials = summarise([_without_form(run) for run in runs])
    if trials.worked is None:
        return trials
    tried = [run for run in runs if not trials.untried(_without_form(run).settings.required)]
    working = [run for run in tried if run.outcome == "works"]
    if len(working) >= _RELIABLE_SHARE * len(tried):
        return trials.model_copy(update={"ignored": (FORM,)})
    forms = sorted({run.settings.required[FORM].exact for run in working})
    failed = (
        each if each.settings.keys() == {"the type"} else Failure(settings=each.settings)
        for each in trials.failed
    )
    return Trials(worked={**trials.worked, FORM: tuple(forms)}, failed=tuple(failed))


def _without_form(run: Observation) -> Observation:
    required = {name: value for name, value in run.settings.required.items() if name != FORM}
    return run._replace(settings=NodeSettings(required, run.settings.details))


def _key(node: Subject) -> Key:
    return node.dialect, node.op, node.version


def _shortened(error: str) -> str | None:
    return " ".join(_NOISE.sub(" ", error).split())[:_LONGEST_MESSAGE] or None


def _by_operator(trials: Mapping[Key, Trials]) -> dict[str, dict[str, Coverage]]:
    """Versions that came out alike share one entry."""
    merged: dict[tuple[str, str], dict[str, Trials]] = defaultdict(dict)
    for (dialect, op, version), found in sorted(trials.items()):
        entries, same = merged[dialect, op], _without_messages(found)
        entry = entries.get(same) or found.model_copy(
            update={"failed": _with_useful_messages(found.failed)}
        )
        entries[same] = entry.model_copy(update={"versions": (*entry.versions, version)})
    coverage: dict[str, dict[str, Coverage]] = defaultdict(dict)
    for (dialect, op), entries in merged.items():
        coverage[dialect][op] = Coverage(op=op, dialect=dialect, trials=tuple(entries.values()))
    return dict(coverage)


def _without_messages(trials: Trials) -> str:
    return trials.model_dump_json(exclude={"failed": {"__all__": {"says"}}})


def _with_useful_messages(failures: Iterable[Failure]) -> tuple[Failure, ...]:
    """Only a certain failure keeps its message, and a missing type needs none."""
    return tuple(
        each
        if each.outcome == "fails" and each.settings.keys() != {"the type"}
        else each.model_copy(update={"says": None})
        for each in failures
    )
