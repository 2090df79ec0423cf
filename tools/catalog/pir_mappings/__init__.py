"""Gives the PIR signatures of Paddle 3 their mappings to ProgramDesc operators.

The first and the last release run every case. Those between run enough to try each setting.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opledger import Ledger, Snapshot
from opledger.analysis.target import Target, Timelines
from opledger.domain.coverage import NodeSettings
from opledger.frameworks.paddle.formats.model import PIR
from opledger.frameworks.paddle.translation.mappings import TRAIT, OperatorMapping
from opledger.sweep.summary import trials_of
from tools.catalog.pir_mappings import comparison
from tools.catalog.pir_mappings.comparison import CaseOutcome
from tools.catalog.pir_mappings.names import proposed_mappings, read_translator
from tools.envs import PADDLE_RELEASES

RELEASES = tuple(release for release in PADDLE_RELEASES if release.startswith("3."))


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    ends, found = (RELEASES[0], RELEASES[-1]), {}
    cover: list[str] = []
    with Ledger.open(":memory:", create=True) as ledger:
        for name in (*ends, *RELEASES[1:-1]):
            ref = f"paddle@{name}"
            ledger.import_release(ref, kept[ref])
            release = Timelines(ledger).resolve(ref)
            proposed = proposed_mappings(release, read_translator(name))
            if name in ends:
                outcomes = run_every_case(release, proposed)
                cover += comparison.covering(outcomes)
            else:
                outcomes = comparison.compare(release, proposed, list(dict.fromkeys(cover)))
            mappings = supported_by(outcomes, proposed)
            if wrong := [each for each in outcomes if each.difference and accepts(mappings, each)]:
                cases = "".join(f"\n{each.expression}: {each.difference}" for each in wrong)
                raise SystemExit(f"{ref}: these would be converted, and come out wrong:{cases}")
            found[ref] = _with_traits(kept[ref], {op: m.as_trait() for op, m in mappings.items()})
    return {ref: found[ref] for ref in kept if ref in found}


def run_every_case(release: Target, mappings: Mapping[str, OperatorMapping]) -> list[CaseOutcome]:
    outcomes = comparison.compare(release, mappings, comparison.written_cases())
    variants = comparison.with_other_dtypes(release, outcomes)
    return [*outcomes, *comparison.compare(release, mappings, variants)]


def supported_by(
    outcomes: Sequence[CaseOutcome], proposed: Mapping[str, OperatorMapping]
) -> dict[str, OperatorMapping]:
    """The mappings that gave the same results, each with the settings for which it did."""
    agreed = defaultdict(list)
    for outcome in outcomes:
        for op, settings in () if outcome.difference else outcome.nodes:
            agreed[op].append(NodeSettings(settings))
    return {
        op: proposed[op].model_copy(update={"agreed": trials_of(nodes).worked})
        for op, nodes in agreed.items()
    }


def accepts(mappings: Mapping[str, OperatorMapping], outcome: CaseOutcome) -> bool:
    return all(op in mappings and not mappings[op].untried(each) for op, each in outcome.nodes)


def with_mappings_of(old: Snapshot, new: Snapshot) -> Snapshot:
    """`new`, with the mappings that `old` has."""
    signatures = old.signatures.get(PIR, {})
    traits = {
        op: str(each.traits[TRAIT]) for op, each in signatures.items() if TRAIT in each.traits
    }
    return _with_traits(new, traits) if traits else new


def _with_traits(snapshot: Snapshot, mappings: Mapping[str, str]) -> Snapshot:
    signatures = {}
    for op, signature in snapshot.signatures[PIR].items():
        traits = {name: value for name, value in signature.traits.items() if name != TRAIT}
        traits |= {TRAIT: mappings[op]} if op in mappings else {}
        signatures[op] = signature.model_copy(update={"traits": dict(sorted(traits.items()))})
    return replace(snapshot, signatures={**snapshot.signatures, PIR: signatures})
