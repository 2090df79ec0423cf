"""The long forms of the crash, race and fuzzing tests."""

import signal

import pytest

from tests.audit import test_concurrency, test_damage, test_fuzzing
from tests.audit.conftest import _sample, lines, sample, sealed  # noqa: F401
from tests.audit.processes import kill_rounds, needs_fork
from tests.audit.stress import stress

pytestmark = pytest.mark.filterwarnings("ignore:.*(not spelled|holds no events)")


@needs_fork
@pytest.mark.parametrize(("how", "rounds"), [("SIGKILL", 200), ("SIGINT", 100)])
def test_no_acknowledged_commit_is_lost_and_no_partial_one_appears(how, rounds):
    acknowledged = kill_rounds(rounds, getattr(signal, how), seed=1)
    print(f"\n{rounds} rounds of {how}: all {acknowledged} acknowledged commits survived")
    assert acknowledged > rounds / 2


@needs_fork
def test_two_thousand_kills_with_forks_readers_and_damaged_tables_lose_nothing():
    totals = stress(2000, seed=1)
    print("\n" + ", ".join(f"{count} {what}" for what, count in totals.most_common()))
    assert totals["kills"] == 2000
    for what in ("commits", "forks", "answers", "damaged rows", "refused writes"):
        assert totals[what] > 50, what


def test_no_flipped_bit_is_served(sample, cli):  # noqa: F811
    noticed = test_damage.flip_bits(sample, cli, 300, seed=1)
    print(f"\n300 flipped bits: {noticed} were noticed, and the rest changed no answer")


@needs_fork
def test_eight_writers_and_a_reader_race_to_create_a_ledger_twenty_times():
    for number in range(20):
        test_concurrency.race(f"{number}.db", commits=50 if number == 0 else 3)


@pytest.mark.parametrize("mutate", [test_fuzzing.mutate_bytes, test_fuzzing.mutate_fields])
def test_spoiled_exports(lines, mutate):  # noqa: F811
    test_fuzzing.test_an_export_that_is_accepted_gives_a_ledger_that_answers(lines, mutate, 3000)


@pytest.mark.parametrize(("file", "mutate"), test_fuzzing.SPOILED_FILES)
def test_spoiled_seals_keys_and_proofs(sample, sealed, lines, file, mutate):  # noqa: F811
    test_fuzzing.test_a_spoiled_seal_key_or_proof_never_proves_anything_else(
        sample, sealed, lines, file, mutate, 3000
    )
