"""Read a whole JSON Lines export back, and validate every event."""

import warnings
from collections.abc import Generator, Iterable
from contextlib import closing

from opledger.audit.inclusion import is_proof
from opledger.audit.seals import Seal
from opledger.domain.errors import InvalidInput, OpledgerError, OpledgerWarning, VerificationFailed
from opledger.ledger.structure import Structure, parse_event
from opledger.projections.rebuild import Progress
from opledger.store.merkle import EMPTY_ROOT, Frontier, TreeHead, leaf_hash

_PROGRESS_STEP = 1000


class ExportReader:
    """Validates an export as it streams. It is valid only once `bodies` is exhausted."""

    def __init__(
        self,
        name: str,
        lines: Iterable[tuple[int, bytes]],
        seal: Seal | None,
        progress: Progress | None = None,
    ) -> None:
        self.name = name
        self._lines = lines
        self._line = 0
        self._seal = seal
        self._progress = progress
        self._tree = Frontier()

    @property
    def place(self) -> str:
        """The file and line of the event that was read last."""
        return f"{self.name}, line {self._line}"

    def head(self) -> TreeHead:
        return self._tree.head()

    def bodies(self) -> Generator[bytes, None, None]:
        seal, tree, reformatted = self._seal, self._tree, ""
        if seal and not seal.head.size and seal.head.root != EMPTY_ROOT:
            raise seal.rewritten(self.name)
        with closing(Structure()) as structure:
            for self._line, body in self._lines:  # noqa: B020
                try:
                    event, as_written = parse_event(body)
                    structure.add(event)
                except InvalidInput as error:
                    raise self._error_for(error, body) from None
                if not (as_written or reformatted):
                    reformatted = self.place
                tree.extend([leaf_hash(body)])
                if seal and tree.size == seal.head.size and tree.head() != seal.head:
                    self._warn_if_reformatted(reformatted)
                    raise seal.rewritten(f"{self.name} (up to line {self._line})")
                if self._progress and tree.size % _PROGRESS_STEP == 0:
                    self._progress(_PROGRESS_STEP)
                yield body
            try:
                structure.finish()
            except InvalidInput as error:
                raise VerificationFailed(f"{self.place}: {error.message}") from None
        if seal and tree.size < seal.head.size:
            raise seal.shortened(f"{self.name} (line {self._line})", tree.size)
        if not tree.size:
            warnings.warn(OpledgerWarning(f"{self.name} holds no events"), stacklevel=2)
        if not (seal and seal.head == tree.head()):
            self._warn_if_reformatted(reformatted)

    def _error_for(self, error: InvalidInput, body: bytes) -> OpledgerError:
        if not self._tree.size:
            if is_proof(body):
                return VerificationFailed(
                    f"{self.place}: it holds proofs of single events, not a whole log",
                    "`opledger verify` checks those. Export without filters or --proofs.",
                )
            if b'"commit"' not in body or b'"specversion"' in body or body.startswith(b"["):
                return InvalidInput(
                    f"{self.place}: {error.message}",
                    "Only a jsonl export can be read back, with one event or proof a line.",
                )
        cause = error.message.replace(" at line 1 column ", " at column ")
        return VerificationFailed(f"{self.place}: {cause}", error.hint)

    @staticmethod
    def _warn_if_reformatted(reformatted: str) -> None:
        if reformatted:
            message = (
                f"{reformatted} is not spelled as this opledger would write it. If a tool"
                " reformatted the JSON, the root is no longer the original's."
            )
            warnings.warn(OpledgerWarning(message), stacklevel=2)
