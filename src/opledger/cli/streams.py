"""Standard streams that may be closed, full, or a pipe that nobody reads.

A message that cannot be written is dropped. A result that cannot be written ends the command,
unless the command's job is to change something: then its exit status must say whether it did.
"""

import errno
import io
import os
import sys
from typing import Any, TextIO


class OutputFailed(Exception):
    """Standard output cannot be written. Not an OSError, which typer and rich turn into exit 1."""

    def __init__(self, error: OSError) -> None:
        super().__init__(f"cannot write to standard output: {error.strerror}")
        self.is_closed_pipe = isinstance(error, BrokenPipeError)


class _GuardedOutput(io.RawIOBase):
    """Discards all writes after one has failed, so that Python's last flush succeeds."""

    def __init__(self, raw: io.RawIOBase, *, required: bool) -> None:
        self.required = required
        self.failure: OutputFailed | None = None
        self._raw = raw

    def write(self, data: Any) -> int:
        if self.failure is None:
            try:
                if (written := self._raw.write(data)) is None:
                    raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
                return written
            except OSError as error:
                self.failure = OutputFailed(error)
                if self.required:
                    raise self.failure from None
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()


def guard() -> None:
    """Replace the process's standard streams. Call it once, before any file is opened."""
    # A closed descriptor is filled, or the next file to be opened would get its number. It is
    # opened in the wrong direction, so that using it still fails.
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY), encoding="utf-8")
    sys.stdout = _guarded(sys.stdout, required=True)
    sys.stderr = _guarded(sys.stderr, required=False)


def _guarded(stream: TextIO | None, *, required: bool) -> TextIO:
    if stream is None:
        raw: Any = io.FileIO(os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
        encoding, by_line = "utf-8", False
    elif isinstance(stream, io.TextIOWrapper):
        raw = getattr(stream.buffer, "raw", stream.buffer)  # `python -u` has no buffer between
        encoding, by_line = stream.encoding, bool(stream.line_buffering or stream.write_through)
    else:
        return stream
    buffer = io.BufferedWriter(_GuardedOutput(raw, required=required))
    # The locale may lack a character.
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=by_line)


def _stdout() -> _GuardedOutput | None:
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return raw if isinstance(raw, _GuardedOutput) else None


def make_output_optional() -> None:
    """Declare that this command changes something, and that its output only reports on that."""
    if output := _stdout():
        output.required = False


def output_failure() -> OutputFailed | None:
    return output.failure if (output := _stdout()) else None
