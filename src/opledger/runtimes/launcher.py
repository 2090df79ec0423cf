"""Starts one of our scripts in another interpreter, which may crash or hang."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from opledger.domain.errors import InvalidInput
from opledger.store.files import StrPath

_MAX_ERROR_LENGTH = 400


@dataclass(frozen=True)
class ScriptExit:
    """How a script ended."""

    status: int | None
    """None if it was stopped at the time limit. Negative for a signal."""
    time_limit: float
    stdout: str = ""
    stderr: str = ""

    @property
    def last_error(self) -> str:
        """The last line of standard error, which is where Python names an exception."""
        return self.stderr.strip().rpartition("\n")[2].strip()[:_MAX_ERROR_LENGTH]

    @property
    def failure(self) -> str:
        """Why the script gave no result, for a caller that found none."""
        if self.status is None:
            return f"it took more than {self.time_limit} seconds"
        if self.status < 0:
            return f"it crashed with signal {-self.status}"
        return self.last_error or f"it ended with status {self.status} and no result"


@contextmanager
def script_command(python: StrPath, script: Path) -> Iterator[list[str]]:
    """The words that start `script`, which cannot import opledger or its own neighbours."""
    # Absolute, because a relative path would count from the script's working folder.
    program = os.path.abspath(shutil.which(python) or python)
    with tempfile.TemporaryDirectory(prefix="opledger-") as folder:
        # Python searches a script's folder first, where a neighbour could shadow a real module.
        yield [program, str(shutil.copyfile(script, Path(folder, f"opledger_{script.name}")))]


def launch(
    python: StrPath,
    script: Path,
    *arguments: StrPath,
    time_limit: float,
    environment: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    hint: str = "",
) -> ScriptExit:
    """Run `script` for `time_limit` seconds.

    Raises InvalidInput, with `hint`, only if `python` cannot be started.
    """
    with script_command(python, script) as command:
        try:
            done = subprocess.run(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=environment,
                cwd=cwd,
                timeout=time_limit,
            )
        except subprocess.TimeoutExpired:
            return ScriptExit(None, time_limit)
        except OSError as error:
            raise InvalidInput(f"cannot run {python}: {error.strerror or error}", hint) from None
    return ScriptExit(done.returncode, time_limit, done.stdout, done.stderr)
