"""Beyond the corpus: exports of our own, on the real releases. See docs/results.md."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import pytest
from ruamel.yaml import YAML

from conformance.paddle import figures
from conformance.paddle.sweep import survey
from opledger import Ledger
from tools.catalog import build
from tools.sweep import lab

with Ledger.catalog() as _catalog:
    RULES = {rule.name: rule for rule in _catalog.rules("paddle")}
# test_generated.py and test_passes.py have the cases for these.
for _file in ("paddle-generated.yaml", "paddle-passes.yaml"):
    for _rule in YAML(typ="safe").load(build.RULES / _file)["rules"]:
        del RULES[_rule["name"]]
MEASURED = [name for name, rule in RULES.items() if rule.effect != "same" and not rule.engine]
WARNINGS = [name for name, rule in RULES.items() if rule.engine and "oneDNN" not in rule.engine]


def judged(pairs):
    with Ledger.catalog() as catalog:
        return survey.judge(pairs, catalog)


@cache
def swept(source, listing=None):
    return judged(survey.sweep(source, listing))


def every_pair():
    return [pair for source in survey.ANCHORS for pair in swept(source)]


@cache
def witnesses_in_branches():
    """For each rule and source, some broken cases that it flags, saved again inside a branch."""
    chosen = defaultdict(dict)
    for pair in every_pair():
        if pair.broken and pair.repaired:
            for rule in pair.rules:
                chosen[rule, pair.case.source].setdefault(pair.case, pair.target)
    for pair in every_pair():
        for rule in pair.rules if pair.broken else ():
            chosen.setdefault((rule, pair.case.source), {pair.case: pair.target})
    wanted = {
        (replace(case, nested=True), target)
        for cases in chosen.values()
        for case, target in list(cases.items())[-3:]
    }
    runnable = set(lab.export([case for case, _ in wanted]))
    return judged(survey.measure(survey.Pair(*pair) for pair in wanted if pair[0] in runnable))


@pytest.mark.parametrize("source", survey.ANCHORS)
def test_no_broken_pair_is_ok_and_no_migration_is_wrong(source):
    pairs = swept(source)
    for target in survey.ANCHORS[source]:
        figures.SWEEP.update((source, target, *survey.counts(pairs, target)), key=2)
    assert len({pair.case for pair in pairs}) > 450
    assert survey.faults(pairs) == []


@pytest.mark.parametrize("source", survey.ANCHORS)
def test_nearly_all_good_pairs_are_ok(source):
    far = [target for target in survey.ANCHORS[source] if target != "1.8.5"]
    good = [pair for pair in swept(source) if pair.target in far and not pair.broken]
    assert sum(pair.report.verdict == "ok" for pair in good) >= 0.95 * len(good)


def test_networks_are_ok_if_they_work_and_repaired_if_not():
    pairs = swept("3.3.1-pir", "networks")
    assert len({pair.case for pair in pairs}) == len(lab.expressions("networks"))
    assert survey.faults(pairs) == []
    for pair in pairs:
        if pair.target != "1.8.5":
            assert pair.repaired if pair.broken else pair.report.verdict == "ok", str(pair)


@pytest.mark.parametrize("name", MEASURED)
def test_each_rule_flags_a_real_difference_that_its_steps_repair(name):
    broken = [pair for pair in every_pair() if name in pair.rules and pair.broken]
    assert broken
    if RULES[name].up or RULES[name].down:
        assert any(pair.repaired for pair in broken)


@pytest.mark.parametrize("name", sorted(set(MEASURED) - survey.ONLY_AT_TOP_LEVEL))
def test_each_rule_holds_inside_a_sub_block(name):
    pairs = [pair for pair in witnesses_in_branches() if name in pair.rules]
    assert any(pair.broken for pair in pairs)
    # A later release's branch condition is 0-D, so on 1.8.5 the model is refused anyway.
    rule = RULES[name]
    down_only_to_1_8 = rule.after == "1.8.5" and not rule.until
    has_steps = rule.up or (rule.down and not down_only_to_1_8)
    if has_steps and any(pair.target != "1.8.5" for pair in pairs):
        assert any(pair.broken and pair.repaired for pair in pairs)


def test_nothing_in_a_sub_block_is_missed_or_migrated_wrongly():
    assert survey.faults(witnesses_in_branches()) == []


@pytest.mark.parametrize("name", WARNINGS)
def test_each_warning_is_borne_out(name):
    assert any(
        pair.broken or pair.broken_by_non_finite for pair in every_pair() if name in pair.rules
    )
