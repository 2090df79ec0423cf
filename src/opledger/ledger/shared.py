"""A ledger that several machines share: the log on a server, and a checked copy of it here."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from opledger.domain.errors import OpledgerWarning, StorageError, VerificationFailed
from opledger.ledger.journal import Journal
from opledger.ledger.progress import show_progress
from opledger.ledger.shared_copy import DELETE_HINT, locate_copy, open_copy
from opledger.projections.rebuild import Progress
from opledger.store.errors import Damaged
from opledger.store.merkle import TreeHead
from opledger.store.postgres import AnswerLost, PostgresLog
from opledger.store.sqlite import chunked

_LONG_DOWNLOAD = 10_000


def open_shared(url: str, *, create: bool, actor: str | None) -> "SharedJournal":
    with ExitStack() as resources:
        server = resources.enter_context(closing(PostgresLog(url)))
        is_new = create and server.create()
        server.head()  # so that a mistyped database leaves no copy behind
        path = locate_copy(server.address, server.name, resources, begin_anew=is_new)
        journal = SharedJournal(server, path, actor, resources)
        resources.callback(journal.store.close)
        journal.size()
        journal.resources = resources.pop_all()
        return journal


class SharedJournal(Journal):
    """The copy holds only what the server has committed, and is the source of every answer.

    Processes on one machine share it. Whoever needs both locks takes the server's first.
    """

    def __init__(self, server: PostgresLog, path: Path, actor: str | None, resources: ExitStack):
        self._server = server
        self._path = path
        # Downloads use a connection of their own, since ours may be in the middle of a read.
        self._downloads = resources.enter_context(closing(Journal(open_copy(path, server.name))))
        self.resources = resources
        super().__init__(open_copy(path, server.name), actor)

    @property
    def name(self) -> str:
        return self._server.name

    def close(self) -> None:
        self.store.close()
        self.resources.close()

    def size(self) -> int:
        # The copy is read first: another process may extend it, but never beyond the server.
        if not self.in_transaction and self._downloads.store.head() != self._server.head():
            self._catch_up()
        return super().size()

    def writes_seen(self) -> None:
        """A look-up in the copy does not notice what the server has."""

    def verify(self, progress: Progress | None = None) -> TreeHead:
        """Verify the copy, then compare every event with the server's."""
        self.size()
        try:
            head = super().verify(progress)
        except VerificationFailed as error:
            raise VerificationFailed(error.message, DELETE_HINT.format(self._path.parent)) from None
        pairs = zip(self.store.read(1, head.size), self._server.read(1, head.size), strict=True)
        for (seq, ours), theirs in pairs:
            if ours != theirs:
                raise self._server.broken(f"event {seq} was altered")
        self._server.require_no_strays()
        return head

    def _catch_up(self) -> None:
        try:
            self._download_new_events()
        except Damaged:  # every command catches up first, so `replay` could not repair the copy
            self._downloads.replay()
            self._download_new_events()

    def _download_new_events(self) -> None:
        copy, server = self._downloads, self._server
        with copy.transaction():
            seen, head = copy.store.head(), server.head()
            if head.size < seen.size:
                raise self._rewritten(f"it has {head.size} events, where it had {seen.size}")
            copy.append_bodies(self._download(seen.size + 1, head.size))
            if copy.store.head() != head:
                if not seen.size:
                    raise server.broken(f"its {head.size} events do not give the root it states")
                raise self._rewritten(f"its root does not follow from the {seen.size} events seen")
            if copy.index.commit_by_seq(head.size) != head.size:
                raise server.broken("its last commit is not whole")

    def _download(self, first: int, last: int) -> Iterator[bytes]:
        bodies = self._server.read(first, last)
        if last - first < _LONG_DOWNLOAD:
            yield from bodies
            return
        with show_progress.get()("Catching up", last - first + 1) as advance:
            for chunk in chunked(bodies):
                yield from chunk
                advance(len(chunk))

    def _rewritten(self, how: str) -> VerificationFailed:
        return VerificationFailed(
            f"the history of {self.name} was rewritten: {how}",
            f"What this machine saw is kept, as a ledger, in {self._path}\n"
            f"To accept the server's history instead, delete the folder {self._path.parent}",
        )

    @contextmanager
    def _committing(self) -> Iterator[None]:
        self._downloads.store.size()  # a closed ledger must fail before it reconnects
        try:
            with self._server.locked() as head:
                if self._downloads.store.head() != head:
                    self._catch_up()
                with self._committing_after(head):
                    yield
        except AnswerLost as lost:
            # With both locks released. If it did commit, the copy gets it like any other.
            self._forget()
            self._server.resolve(lost)

    @contextmanager
    def _committing_after(self, before: TreeHead) -> Iterator[None]:
        store, committed = self.store, False
        try:
            with store.transaction():
                if store.head() != before:  # so we no longer hold the server's lock
                    raise StorageError(
                        f"lost the connection to {self.name}", "Nothing was written."
                    )
                yield
                if (after := store.head()) != before:
                    bodies = (body for _, body in store.read(before.size + 1))
                    self._server.commit(before.size, chunked(bodies), after)
                    committed = True
        except StorageError as error:
            if not committed:
                raise
            self._forget()
            warnings.warn(f"committed, but {error.message}", OpledgerWarning, stacklevel=1)
