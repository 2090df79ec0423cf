"""What a sweep has found so far, kept in a file so that it can be interrupted and resumed."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from opledger.domain.errors import StorageError
from opledger.ledger.progress import show_progress


class Results:
    """Plain JSON by key, one line each. A key is a digest of all that its result depends on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._found: dict[str, Any] = {}
        with suppress(OSError), open(path, "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # cut short when its writer was killed
                    key, result = json.loads(line)
                    self._found[key] = result

    def complete(
        self,
        keys: Iterable[str],
        find: Callable[[list[str]], Iterable[tuple[str, Any]]],
        label: str,
    ) -> Mapping[str, Any]:
        """The results for `keys`. `find` gets those that are missing, and yields each result."""
        wanted = list(dict.fromkeys(keys))
        missing = [key for key in wanted if key not in self._found]
        if missing:
            with show_progress.get()(label, len(wanted)) as advance:
                advance(len(wanted) - len(missing))
                for key, result in find(missing):
                    self._keep(key, result)
                    advance(1)
        return {key: self._found[key] for key in wanted}

    def discard(self) -> None:
        self._found.clear()
        self.path.unlink(missing_ok=True)

    def _keep(self, key: str, result: Any) -> None:
        line = json.dumps([key, result])
        try:
            if not self._found:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "a", encoding="ascii") as file:
                file.write(f"\n{line}")  # the newline comes first, to end a line that was cut short
        except OSError as error:
            raise StorageError(
                f"cannot keep results in {self.path}: {error.strerror or error}",
                "Set OPLEDGER_CACHE to a folder that you can write to.",
            ) from None
        self._found[key] = json.loads(line)[1]
