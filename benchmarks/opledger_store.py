"""The workload through opledger's public API: validation, hashing and projections all on."""

from pathlib import Path

from benchmarks.measure import expect
from benchmarks.workload import OPERATORS, Step, steps
from opledger import Ledger, OpVersionDesc
from opledger.ledger import journal_of
from opledger.ledger.verification import verify_tree


class OpledgerStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ledger = Ledger.open(path, create=True, actor="benchmark")
        self.connection = journal_of(self.ledger).store.connection.raw

    def register(self) -> None:
        with self.ledger.batch():
            self._operators = {name: self.ledger.register(name) for name in OPERATORS}

    def append(self, batch: list[Step]) -> None:
        with self.ledger.batch():
            for step in batch:
                self.commit(step)

    def commit(self, step: Step) -> None:
        changes = OpVersionDesc()
        for kind, name, remark, default in step.changes:
            if kind == "NewAttr":
                changes.new_attr(name, remark, default)
            elif kind == "ModifyAttr":
                changes.modify_attr(name, remark, default)
            elif kind == "NewInput":
                changes.new_input(name, remark)
            else:
                changes.new_output(name, remark)
        self._operators[step.op].add_checkpoint(step.note, changes)

    def replay(self) -> int:
        return self.ledger.replay()

    def hash_log(self) -> int:
        """The first half of `verify`. The second is a replay, which has a row of its own."""
        return verify_tree(journal_of(self.ledger).store).size

    def last(self, op: str, at: str | None = None) -> str:
        return self.ledger.last_checkpoint(op, at).note

    def search(self) -> None:
        note = next(steps()).note
        expect(self.ledger.search(note)[0].op, OPERATORS[0], "the first match")

    def select(self, source: str) -> None:
        expect(bool(self.connection.execute(f"SELECT * FROM {source}").fetchall()), True, source)

    def close(self) -> None:
        self.ledger.close()
