"""Every error that opledger raises on purpose."""

from collections.abc import Iterable


class OpledgerError(Exception):
    """The base of our errors. `message` names the thing and the cause, and `hint` the way out."""

    exit_status = 2
    message: str
    hint: str

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class InvalidInput(OpledgerError):
    """A value, name or file that cannot be understood."""


class NotFound(OpledgerError):
    """An unknown operator, release, registry or event."""


class StorageError(OpledgerError):
    """The ledger is missing, foreign, damaged, too new, locked or cannot be written."""


class CommitUnknown(StorageError):
    """A commit's answer was lost and the server stayed away, so it may or may not be in the log."""

    exit_status = 3


class MissingDependency(OpledgerError):
    """The job needs an extra that is not installed."""

    def __init__(self, job: str, extra: str) -> None:
        super().__init__(
            f"{job} needs the `{extra}` extra, which is not installed",
            f'Install it from the opledger source folder: pip install ".[{extra}]"',
        )


class WriteRefused(OpledgerError):
    """The write contradicts what the ledger holds. Nothing was appended."""

    exit_status = 1


class VersionConflict(WriteRefused):
    """The operator is not at the version that the writer expected."""


class VerificationFailed(OpledgerError):
    """A log, seal or proof is not what it claims to be."""

    exit_status = 1


class MigrationRefused(OpledgerError):
    """A migration might change results, so it was not made. `blockers` lists every reason."""

    exit_status = 1
    blockers: tuple[str, ...]
    nearest: str | None

    def __init__(
        self, message: str, hint: str = "", blockers: Iterable[str] = (), nearest: str | None = None
    ) -> None:
        super().__init__(message, hint)
        self.blockers = tuple(blockers)
        self.nearest = nearest
        self._shown = self.blockers

    def __str__(self) -> str:
        lines = [self.message, *(f"- {blocker}" for blocker in self._shown), self.hint]
        return "\n".join(line for line in lines if line)


class OpledgerWarning(UserWarning):
    """Something suspect that did not stop the job."""


def nearest_names(name: str, known: Iterable[str]) -> str:
    """A hint that offers the known names closest to a mistyped one, or an empty string."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    folded = name.casefold()
    similar = difflib.get_close_matches(folded, by_folded, n=20, cutoff=0.55)
    close = sorted(similar, key=lambda match: not match.startswith(folded))[:3]
    return f"Did you mean {', '.join(by_folded[match] for match in close)}?" if close else ""
