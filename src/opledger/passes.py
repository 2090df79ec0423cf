"""Which optimisation passes suit a registry's operator versions, or a saved model's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.passes import PassStatus, evaluate_passes
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.ledger import Ledger, RegistryState


class NoCapabilities(NotFound):
    """Without them, nobody can tell which passes are compatible."""

    exit_status = 3


@dataclass(frozen=True)
class PassReport:
    """The status of each pass."""

    ref: str
    passes: tuple[PassStatus, ...]
    notes: tuple[str, ...] = ()


def pass_report(
    ledger: "Ledger",
    at: str | None = None,
    *,
    model: StrPath | None = None,
    names: Iterable[str] = (),
) -> PassReport:
    """Every pass at `at`, or those in `names`, against its versions or `model`'s stamps."""
    state = ledger.at(at)
    declared, names = state.passes(), [names] if isinstance(names, str) else list(names)
    if not declared:
        raise NoCapabilities(f"{state.ref} has no pass capabilities", _where_else(ledger, state))
    notes = [
        f"{state.ref} declares no pass {name}. {nearest_names(name, declared)}".strip()
        for name in names
        if name not in declared
    ]
    versions = state.version_map() if model is None else _stamps(model, notes)
    return PassReport(state.ref, tuple(evaluate_passes(declared, versions, names)), tuple(notes))


def _where_else(ledger: "Ledger", state: "RegistryState") -> str:
    for release in reversed(ledger.releases(state.registry)):
        if ledger.at(release.ref).passes():
            return f"The newest release that has them is {release.ref}: pass --at {release.ref}."
    return "They are read from source: see `opledger import source`."


def _stamps(model: StrPath, notes: list[str]) -> Mapping[str, int]:
    from opledger.analysis.locating import find_model, framework_of
    from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
    from opledger.models import FRAMEWORKS

    path = find_model(model, FRAMEWORKS).program
    program = framework_of(path, FRAMEWORKS, "paddle").read(path)
    if not isinstance(program, ProgramDesc):
        raise InvalidInput(
            f"{model} has no operator version stamps", "Only Paddle's .pdmodel format has them."
        )
    if not program.stamps:
        notes.append(f"{model} has no stamps, as is usual before Paddle 2.0: every version is 0")
    return program.stamps or {}
