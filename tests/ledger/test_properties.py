from contextlib import nullcontext, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import Change, Ledger, NotFound, Value, WriteRefused
from opledger.domain.changes import BUGFIX, EFFECTS
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.store.sqlite import SqliteStore
from tests.ledger.samples import attr, signature, snapshot

pytestmark = pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")

OPS = st.sampled_from(["add", "mul", "卷积"])
NAMES = st.sampled_from(["a", "b"])
NOTES = st.sampled_from(["faster", "safer"])
VALUES = st.one_of(
    st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.text(max_size=3)
)
CHANGES = st.lists(
    st.builds(Change, st.sampled_from(sorted(EFFECTS)), NAMES)
    | st.builds(Change, st.just("NewAttr"), NAMES, NOTES, VALUES.map(Value.of))
    | st.just(Change(BUGFIX, remark="fixed")),
    max_size=2,
)
SIGNATURES = st.builds(
    lambda op, name, default: signature(op, attr(name, "int32", default)),
    OPS,
    NAMES,
    st.integers(0, 1),
)
SNAPSHOTS = st.builds(
    lambda histories, signatures: snapshot(histories, *signatures),
    st.dictionaries(OPS, st.lists(st.tuples(NOTES, CHANGES), max_size=3)),
    st.lists(SIGNATURES, max_size=3),
)
REFS = st.sampled_from(["local@1.0", "local@1.2", "local@1.10", "local@next"])
WRITES = st.one_of(
    st.tuples(st.just("add"), OPS, NOTES, CHANGES),
    st.tuples(st.just("add"), OPS, NOTES, CHANGES),
    st.tuples(st.just("register"), OPS),
    st.tuples(st.just("record_signature"), SIGNATURES),
    st.tuples(st.just("release"), REFS),
    st.tuples(st.just("import_release"), REFS, SNAPSHOTS),
    st.tuples(st.just("retract"), st.integers(1, 12), NOTES),
)


def scratch():
    return Ledger(Resolver(Journal(SqliteStore.scratch("test"), "tester"), with_catalog=False))


def write(ledger, command):
    name, *args = command
    with suppress(WriteRefused, NotFound), ledger.batch():
        if name == "add":
            ledger.operator(args[0], create=True).add_checkpoint(*args[1:])
        else:
            getattr(ledger, name)(*args)


def answers(ledger, ref):
    state = ledger.at(ref)
    return (
        state.snapshot(),
        ledger.version_map(ref),
        [ledger.last_checkpoint(op, ref) for op in state.operators()],
        [ledger.timeline(op, ref).checkpoints for op in state.operators()],
        ledger.search("faster", ref),
        ledger.search("a", ref),
    )


@given(st.lists(st.lists(WRITES, min_size=1, max_size=3), min_size=3, max_size=10))
def test_a_ref_answers_as_the_ledger_did_before_and_after_a_replay(batches):
    with scratch() as ledger:
        past = {0: answers(ledger, "local")}
        for batch in batches:
            with ledger.batch():
                for command in batch:
                    write(ledger, command)
            past[ledger.head().size] = answers(ledger, "local")
        ledger.replay(check=True)
        for _ in range(2):
            for size, then in past.items():
                assert answers(ledger, f"local@#{size}") == then
                if size:
                    before = max(other for other in past if other < size)
                    assert ledger.at(f"local@#{size - 1}").snapshot() == past[before][0]
            ledger.replay()


@given(st.lists(WRITES, min_size=4, max_size=15))
def test_batching_changes_no_answer(commands):
    results = []
    for batched in (False, True):
        with scratch() as ledger:
            with ledger.batch() if batched else nullcontext():
                for command in commands:
                    write(ledger, command)
            results.append((ledger.verify().size, answers(ledger, "local")))
    assert results[0] == results[1]


@given(st.lists(SNAPSHOTS, min_size=2, max_size=4), st.randoms())
def test_the_order_of_imports_changes_no_releases_answers(snapshots, random):
    releases = [(f"local@{n}.0", held) for n, held in enumerate(snapshots, 9)]
    results = []
    for order in (releases, random.sample(releases, len(releases))):
        with scratch() as ledger:
            for ref, held in order:
                ledger.import_release(ref, held)
            for ref, held in releases:
                assert ledger.import_release(ref, held).appended == 0
                assert ledger.at(ref).snapshot().signatures == held.signatures
                assert {op: ledger.history(op, ref) for op in held.histories} == held.histories
            results.append([answers(ledger, ref) for ref in ("local", *dict(releases))])
    assert results[0] == results[1]
