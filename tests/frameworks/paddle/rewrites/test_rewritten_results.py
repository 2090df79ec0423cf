"""A migrated model computes on its target what the original does on the release that saved it.

A result for a release of Paddle is run with oneDNN off and on. These tests run the real
programs, which `make frameworks` installs.
"""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from packaging.version import Version

from opledger import Ledger, MigrationRefused, migrate
from opledger.sweep.paddle.cases import PaddleCase, expand
from opledger.sweep.paddle.comparing import difference
from opledger.sweep.paddle.lab import Engine
from opledger.sweep.paddle.models import SavedModel, Saver
from tests.conftest import ROOT
from tests.frameworks.paddle.rewrites.rewrite_cases import CASES, FROM_ONEDNN
from tools import envs
from tools.catalog.paddle_sweep import open_lab
from tools.consumers.lab import ConsumerLab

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
    # No release runs such a model, so there is no result to compare with.
    ("linear-layer-of-weights", "up", "program"): {"matmul_v2", "mul"},
    # Whatever bounds 2.6.2 accepts for a step of 1, later releases read alike.
    ("slice-bounds-as-in-python", "up", "program"): {"slice"},
}  # fmt: skip
# These apply one rewrite alike to many operators. The generated sweep runs the rest of them.
SAMPLED = {
    "channels-last", "shared-result-overwritten", "fusion-of-other-types", "filter-is-cached",
    "float64-before-activation", "fused-product-of-other-types", "product-misreads-layout",
    "scalar-becomes-a-vector", "scalar-refused", "bytes-saturate", "interpolation-of-other-types",
    "empty-tensors-refused", "empty-tensors-refused-by-3.0", "channels-last-between-kernels",
    "empty-tensors-refused-by-activations", "second-activation-replaces-the-first",
}  # fmt: skip


@dataclass(frozen=True)
class Trip:
    """One saved model, on its way to a release of Paddle or to a consumer."""

    rule: str
    saver: Saver
    expression: str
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
        return Engine(self.saver.release, self.from_onednn)

    @property
    def case(self):
        """With a weight, for the targets that insist on a weights file."""
        return PaddleCase.written(self.expression, weighted=self.to_consumer or self.release < "2")

    @property
    def to_consumer(self):
        return self.registry not in ("paddle", ONEDNN)

    @property
    def engines(self):
        """What the result is run on. Paddle 1.8 has oneDNN off by default."""
        if self.to_consumer:
            return [self.ref]
        return [Engine(self.release, onednn) for onednn in {False, self.release != "1.8.5"}]

    def use(self, catalog):
        """The registry, rule, direction and dialect that it is a case for."""
        dialect = "pir" if self.saver.pir and not self.to_consumer else "program"
        rules = [rule for rule in catalog.rules(self.registry) if rule.name == self.rule]
        if self.from_onednn and not rules:
            return ONEDNN, self.rule, "down", dialect
        (rule,) = rules
        up = rule.direction == "always" or Version(self.saver.release) < Version(self.target)
        return self.registry, self.rule, "up" if up else "down", dialect


TRIPS = [
    Trip(rule, Saver.named(source), expression, target, cases is FROM_ONEDNN)
    for cases in (CASES, FROM_ONEDNN)
    for rule, source, target, line in cases
    for expression in expand(line)
]


@dataclass
class Outcome:
    problem: str = ""
    ops: frozenset = frozenset()
    """The operators that the trip's rule rewrote."""
    result: SavedModel | None = None
    keeps_non_finite: bool = True


def operators_by_use(catalog):
    found = defaultdict(set)
    for registry in REGISTRIES:
        for rule in catalog.rules(registry):
            for direction in ("up", "down"):
                for dialect, op in rule.operators() if rule.steps(direction) else ():
                    found[registry, rule.name, direction, dialect].add(op)
    return found


def grouped(pairs):
    found = defaultdict(list)
    for key, value in pairs:
        found[key].append(value)
    return found.items()


def saved(lab, trips):
    """By trip, its model or why there is none."""
    found = {}
    for saver, group in grouped((trip.saver, trip) for trip in trips):
        cases = [trip.case for trip in group]
        found.update(zip(group, lab.save(saver, cases), strict=True))
    return found


def migrated(trip, model, scratch, catalog):
    if isinstance(model, str):
        return Outcome(f"it cannot be saved: {model}")
    folder, output = model.write(scratch / "saved"), scratch / "migrated"
    try:
        done = migrate(folder, trip.ref, output, source=trip.source.ref, ledger=catalog)
    except MigrationRefused as refusal:
        return Outcome(f"it was refused: {refusal.blockers}")
    ops = frozenset(rewrite.op for rewrite in done.rewrites if rewrite.rule == trip.rule)
    # A warning names a difference on NaN or infinity that stays, unless a rule is there to keep it.
    warned = {warning.rule for warning in done.warnings if warning.rule}
    is_exact = not (
        trip.to_consumer or trip.from_onednn or warned - {trip.rule.removesuffix("-kept")}
    )
    problem = "" if ops else f"the rule was not used: {done.rewrites}"
    return Outcome(problem, ops, model.read_migration(output), is_exact)


def run_everything(lab, kept, outcomes):
    """By engine or consumer, and model. One process serves each program."""
    wanted = [(trip.source, one.result.original) for trip, one in outcomes.items()]
    wanted += [(each, one.result) for trip, one in outcomes.items() for each in trip.engines]
    runs = {}
    for program, models in grouped(wanted):
        if isinstance(program, Engine):
            outputs = lab.run_alone(program, models)
        else:
            with ConsumerLab(program, kept) as consumer:
                outputs = consumer.run(models)
        runs.update(((program, model), got) for model, got in zip(models, outputs, strict=True))
    return runs


def problem_of(trip, outcome, runs):
    want = runs[trip.source, outcome.result.original]
    if isinstance(want["given"], str):
        return f"the original does not run: {want['given']}"
    for program in trip.engines:
        found = difference(outcome.result, runs[program, outcome.result], want)
        # What oneDNN's own kernels make of a NaN is no matter of the rewrite.
        if found and (not found.needs or (outcome.keeps_non_finite and not program.onednn)):
            return f"on {program}, {found}"
    return ""


def travel(trips, catalog, scratch, kept):
    with open_lab(kept) as lab:
        models = enumerate(saved(lab, trips).items())
        found = {trip: migrated(trip, m, scratch / str(n), catalog) for n, (trip, m) in models}
        written = {trip: one for trip, one in found.items() if not one.problem}
        runs = run_everything(lab, kept, written)
    for trip, one in written.items():
        one.problem = problem_of(trip, one, runs)
    return found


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
    scratch = tmp_path_factory.mktemp("migrated")
    return travel(selected_trips(request.session), catalog, scratch, ROOT / "build" / "sweep")


@pytest.mark.xdist_group("paddle")
@pytest.mark.parametrize(
    "trip", TRIPS, ids=lambda trip: f"{trip.rule} {trip.saver}: {trip.expression} on {trip.ref}"
)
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
    refs = {ref for trip in TRIPS for ref in (trip.ref, f"paddle@{trip.saver.release}")}
    programs = {ref.replace(ONEDNN, "paddle").replace("@", "-") for ref in refs}
    assert programs == {name for name in envs.FOR_TESTS if name.startswith("paddle")}
