"""A migrated model computes on its target what the original does on the release that saved it.

A result for a release of Paddle is run with oneDNN off and on. These tests run the real
programs, which `make frameworks` installs.
"""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from packaging.version import Version

from opledger import Ledger, MigrationRefused, migrate
from tests.conftest import ROOT
from tests.frameworks.paddle.rewrites.rewrite_cases import CASES, FROM_ONEDNN
from tools import envs
from tools.consumers import trials
from tools.sweep import lab

ONEDNN = "paddle-onednn"
REGISTRIES = ("paddle", ONEDNN, "paddle-lite", "paddle2onnx")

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
# These apply one rewrite alike to many operators. The generated sweep runs the rest of them.
SAMPLED = {
    "channels-last", "shared-result-overwritten", "fusion-of-other-types", "filter-is-cached",
    "float64-before-activation", "fused-product-of-other-types", "product-misreads-layout",
    "scalar-becomes-a-vector", "scalar-refused", "bytes-saturate", "interpolation-of-other-types",
    "empty-tensors-refused", "empty-tensors-refused-by-3.0",
}  # fmt: skip


@dataclass(frozen=True)
class Trip:
    """One saved model, on its way to a release of Paddle or to a consumer."""

    rule: str
    case: lab.Case
    target: str
    from_onednn: bool = False

    @property
    def ref(self):
        return self.target if "@" in self.target else f"paddle@{self.target}"

    @property
    def registry(self):
        return self.ref.partition("@")[0]

    @property
    def release(self):
        return self.ref.partition("@")[2]

    @property
    def source(self):
        return f"{ONEDNN if self.from_onednn else 'paddle'}@{self.case.release}"

    @property
    def to_consumer(self):
        return self.registry not in ("paddle", ONEDNN)

    @property
    def engines(self):
        """Whether oneDNN is on, for each run of the result. Paddle 1.8 has it off by default."""
        if self.to_consumer or self.release == "1.8.5":
            return (False,)
        return (False, True)

    def use(self, catalog):
        """The registry, rule, direction and dialect that it is a case for."""
        dialect = "pir" if self.case.source.endswith("-pir") else "program"
        if self.from_onednn:
            return ONEDNN, self.rule, "down", dialect
        (rule,) = [rule for rule in catalog.rules(self.registry) if rule.name == self.rule]
        up = rule.direction == "always" or Version(self.case.release) < Version(self.target)
        return self.registry, self.rule, "up" if up else "down", dialect


TRIPS = [
    Trip(rule, lab.Case(source, expression), target, cases is FROM_ONEDNN)
    for cases in (CASES, FROM_ONEDNN)
    for rule, source, target, line in cases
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
        done = migrate(trip.case.folder, trip.ref, output, source=trip.source, ledger=catalog)
    except MigrationRefused as refusal:
        return Outcome(f"it was refused: {refusal.blockers}")
    ops = frozenset(rewrite.op for rewrite in done.rewrites if rewrite.rule == trip.rule)
    outcome = Outcome("" if ops else f"the rule was not used: {done.rewrites}", ops, output)
    # A warning names a difference on NaN or infinity that stays, unless a rule is there to keep it.
    warned = {warning.rule for warning in done.warnings if warning.rule}
    if trip.to_consumer or warned - {trip.rule.removesuffix("-kept")}:
        outcome.inputs = ("finite",)
    return outcome


def run_everything(outcomes):
    """By whether oneDNN is on, then by folder and release. One process serves each program."""
    wanted = {False: [], True: []}
    for trip, one in outcomes.items():
        wanted[trip.from_onednn].append((trip.case.folder, trip.case.release))
        for onednn in () if trip.to_consumer else trip.engines:
            wanted[onednn].append((one.folder, trip.release))
    runs = {onednn: lab.run(pairs, onednn) for onednn, pairs in wanted.items()}
    for consumer in {trip.target for trip in outcomes if trip.to_consumer}:
        folders = [one.folder for trip, one in outcomes.items() if trip.target == consumer]
        ran = trials.run(consumer, [trials.trial_of(folder) for folder in folders])
        keys = [(folder, consumer.partition("@")[2]) for folder in folders]
        runs[False].update(zip(keys, ran, strict=True))
    return runs


def compare(outcomes):
    runs = run_everything(outcomes)
    for trip, one in outcomes.items():
        want = runs[trip.from_onednn][trip.case.folder, trip.case.release]
        if want.problem:
            one.problem = f"the original does not run: {want.problem}"
        for onednn in trip.engines:
            got = runs[onednn][one.folder, trip.release]
            # What oneDNN's own kernels make of a NaN is no matter of the rewrite.
            for inputs in ("finite",) if onednn or trip.from_onednn else one.inputs:
                if not one.problem and (difference := lab.difference(got, want, inputs)):
                    one.problem = f"on {inputs} inputs{' with oneDNN' * onednn}, {difference}"


def selected_trips(session):
    """Those of the tests that will run, so that `-k RULE` is quick."""
    items = [item for item in session.items if item.path == Path(__file__)]
    if any(item.function is test_each_operator_of_a_rule_is_run for item in items):
        return TRIPS
    return [item.callspec.params["trip"] for item in items if "trip" in item.fixturenames]


@pytest.fixture(scope="module")
def catalog():
    with Ledger.catalog() as ledger:
        yield ledger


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
    assert {use[1:]: ops for use, ops in left.items() if ops and use[1] not in SAMPLED} == NO_CASE


def test_each_rule_with_steps_has_a_case_for_each_direction_and_dialect(catalog):
    assert {trip.use(catalog) for trip in TRIPS} == set(operators_by_use(catalog))


def test_the_cases_need_just_the_programs_that_are_installed_for_them():
    refs = {ref for trip in TRIPS for ref in (trip.ref, f"paddle@{trip.case.release}")}
    programs = {ref.replace(ONEDNN, "paddle").replace("@", "-") for ref in refs}
    assert programs == {name for name in envs.FOR_TESTS if name.startswith("paddle")}
