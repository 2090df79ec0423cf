"""A migrated model computes on its target what the original does on the release that saved it.

These tests run the real programs, which `make frameworks` installs.
"""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from packaging.version import Version

from opledger import MigrationRefused, migrate
from tests.conftest import ROOT
from tests.frameworks.paddle.rewrites.rewrite_cases import CASES
from tools import envs
from tools.consumers import trials
from tools.sweep import lab

REGISTRIES = ("paddle", "paddle-lite", "paddle2onnx")

# By rule, direction and dialect, the operators for which no case can be made.
NO_CASE = {
    # An operator that changes its input in place is refused, not rewritten.
    **{("round-ties", way, "pir"): {"round_"} for way in ("up", "down")},
    **{("equality-tolerance", way, "pir"): {"equal_", "not_equal_"} for way in ("up", "down")},
    # Paddle 1.8.5 lacks these or gives a 0-D result itself. The rule lists them for 2.0 to 2.4.
    ("scalar-results", "up", "program"): {
        "logsumexp", "matmul_v2", "reduce_amax", "reduce_amin", "arg_max", "arg_min", "p_norm",
    },
    # Whatever bounds 2.6.2 accepts for a step of 1, later releases read alike.
    ("slice-bounds-as-in-python", "up", "program"): {"slice"},
}  # fmt: skip


@dataclass(frozen=True)
class Trip:
    """One saved model, on its way to a release of Paddle or to a consumer."""

    rule: str
    case: lab.Case
    target: str

    @property
    def to_consumer(self):
        return "@" in self.target

    @property
    def ref(self):
        return self.target if self.to_consumer else f"paddle@{self.target}"

    def use(self, catalog):
        """The registry, rule, direction and dialect that it is a case for."""
        registry = self.ref.partition("@")[0]
        (rule,) = [rule for rule in catalog.rules(registry) if rule.name == self.rule]
        up = rule.direction == "always" or Version(self.case.release) < Version(self.target)
        dialect = "pir" if self.case.source.endswith("-pir") else "program"
        return registry, self.rule, "up" if up else "down", dialect


TRIPS = [
    Trip(rule, lab.Case(source, expression), target)
    for rule, source, target, line in CASES
    for expression in lab.expand(line)
]


@dataclass
class Outcome:
    problem: str = ""
    ops: frozenset = frozenset()
    """The operators that the trip's rule rewrote."""
    folder: Path | None = None
    inputs: tuple = ("finite", "non-finite")


def operators_by_use(catalog):
    found = defaultdict(set)
    for registry in REGISTRIES:
        for rule in catalog.rules(registry):
            for direction in ("up", "down"):
                for dialect, op in rule.operators() if rule.steps(direction) else ():
                    found[registry, rule.name, direction, dialect].add(op)
    return found


def migrated(trip, output, catalog):
    if problem := trip.case.export_problem:
        return Outcome(f"it cannot be saved: {problem}")
    try:
        source = f"paddle@{trip.case.release}"
        done = migrate(trip.case.folder, trip.ref, output, source=source, ledger=catalog)
    except MigrationRefused as refusal:
        return Outcome(f"it was refused: {refusal.blockers}")
    ops = frozenset(rewrite.op for rewrite in done.rewrites if rewrite.rule == trip.rule)
    outcome = Outcome("" if ops else f"the rule was not used: {done.rewrites}", ops, output)
    # A warning names a difference on NaN or infinity that stays, unless a rule is there to keep it.
    warned = {warning.rule for warning in done.warnings if warning.rule}
    if trip.to_consumer or warned - {trip.rule.removesuffix("-kept")}:
        outcome.inputs = ("finite",)
    return outcome


def compare(outcomes):
    """Run every original and every result, with one process for each program."""
    originals = [(trip.case.folder, trip.case.release) for trip in outcomes]
    results = [(one.folder, trip.target) for trip, one in outcomes.items() if not trip.to_consumer]
    runs = lab.run(originals + results)
    for consumer in {trip.target for trip in outcomes if trip.to_consumer}:
        folders = [one.folder for trip, one in outcomes.items() if trip.target == consumer]
        ran = trials.run(consumer, [trials.trial_of(folder) for folder in folders])
        runs.update({(folder, consumer): run for folder, run in zip(folders, ran, strict=True)})
    for (trip, one), original in zip(outcomes.items(), originals, strict=True):
        got, want = runs[one.folder, trip.target], runs[original]
        if want.problem:
            one.problem = f"the original does not run: {want.problem}"
        for inputs in one.inputs:
            if not one.problem and (difference := lab.difference(got, want, inputs)):
                one.problem = f"on {inputs} inputs, {difference}"


def selected_trips(session):
    """Those of the tests that will run, so that `-k RULE` is quick."""
    items = [item for item in session.items if item.path == Path(__file__)]
    if any(item.function is test_each_operator_of_a_rule_is_run for item in items):
        return TRIPS
    return [item.callspec.params["trip"] for item in items if "trip" in item.fixturenames]


@pytest.fixture(scope="module")
def outcomes(request, catalog, tmp_path_factory):
    if missing := [name for name in envs.FOR_TESTS if not envs.is_built(name)]:
        required = os.environ.get("OPLEDGER_REQUIRE_SERVICES") == "1"
        reason = f"needs {', '.join(missing)}, which `make frameworks` installs"
        (pytest.fail if required else pytest.skip)(reason)
    trips = selected_trips(request.session)
    scratch, kept = tmp_path_factory.mktemp("migrated"), ROOT / "build" / "sweep"
    kept.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch, FileLock(kept / "lock"):
        patch.setenv("OPLEDGER_SWEEP", str(kept))
        lab.save([trip.case for trip in trips])
        found = {trip: migrated(trip, scratch / str(n), catalog) for n, trip in enumerate(trips)}
        compare({trip: one for trip, one in found.items() if not one.problem})
    return found


@pytest.mark.xdist_group("paddle")
@pytest.mark.parametrize("trip", TRIPS, ids=lambda trip: f"{trip.rule} {trip.case} on {trip.ref}")
def test_a_rule_keeps_the_result(outcomes, trip):
    if problem := outcomes[trip].problem:
        pytest.fail(problem, pytrace=False)


@pytest.mark.xdist_group("paddle")
def test_each_operator_of_a_rule_is_run(outcomes, catalog):
    left = operators_by_use(catalog)
    for trip, outcome in outcomes.items():
        left[trip.use(catalog)] -= outcome.ops
    assert {use[1:]: ops for use, ops in left.items() if ops} == NO_CASE


def test_each_rule_with_steps_has_a_case_for_each_direction_and_dialect(catalog):
    assert {trip.use(catalog) for trip in TRIPS} == set(operators_by_use(catalog))


def test_the_cases_need_just_the_programs_that_are_installed_for_them():
    refs = {ref for trip in TRIPS for ref in (trip.ref, f"paddle@{trip.case.release}")}
    assert {ref.replace("@", "-") for ref in refs} == set(envs.FOR_TESTS)
