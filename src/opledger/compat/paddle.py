"""Paddle's API for operator versions, answered from a ledger.

Code written for `paddle.utils.OpLastCheckpointChecker`, `core.OpUpdateType` and
`core.get_op_version_map` runs by importing them from here. Their quirks are kept on purpose.
"""

from contextlib import ExitStack
from enum import Enum
from typing import Any, ClassVar

from opledger.domain.changes import Change, Checkpoint, without_renames
from opledger.domain.errors import OpledgerError
from opledger.ledger import Ledger
from opledger.runtimes.paddle.program import binding_value
from opledger.runtimes.paddle.snapshot import KIND_BY_NUMBER
from opledger.store.files import StrPath

__all__ = [
    "OpAttrInfo", "OpBugfixInfo", "OpInputOutputInfo", "OpLastCheckpointChecker", "OpUpdateType",
    "get_op_version_map", "use",
]  # fmt: skip

_NUMBER_BY_KIND = {kind: number for number, kind in KIND_BY_NUMBER.items()}


class OpUpdateType(Enum):
    """As in Paddle, a member is not equal to its number, and the kinds from 100 have no name."""

    kInvalid = 0
    kModifyAttr = 1
    kNewAttr = 2
    kNewInput = 3
    kNewOutput = 4
    kBugfixWithBehaviorChanged = 5

    @classmethod
    def _missing_(cls, value: object) -> "Enum | None":
        if not isinstance(value, int):
            return None
        unnamed = object.__new__(cls)
        unnamed._name_, unnamed._value_ = "???", value
        return cls._value2member_map_.setdefault(value, unnamed)

    def __int__(self) -> int:
        return self._value_

    def __index__(self) -> int:
        return self._value_

    def __hash__(self) -> int:
        return self._value_

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (self._value_,)


class NoDefault(OpledgerError, TypeError):
    """Paddle raises TypeError here."""


class OpUpdateInfo:
    def __init__(self, change: Change) -> None:
        self._change = change

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._change}>"

    def remark(self) -> str:
        """The change's own text. The catalogue has one only for a bug fix."""
        return self._change.remark


class OpBugfixInfo(OpUpdateInfo):
    """A bug fix that changed the results."""


class _NamedInfo(OpUpdateInfo):
    def name(self) -> str:
        """The attribute, input or output that changed."""
        return self._change.name or ""


class OpInputOutputInfo(_NamedInfo):
    """A change to an input or an output."""


class OpAttrInfo(_NamedInfo):
    """A change to an attribute."""

    def default_value(self) -> Any:
        """The default, as Paddle's binding gives it. Raises TypeError if there is none."""
        default = self._change.default
        if default is None or default.value is None:
            raise NoDefault(f"{self._change.kind} {self.name()} has no default value")
        return binding_value(default)


class OpUpdateBase:
    def __init__(self, change: Change) -> None:
        self._type = OpUpdateType(_NUMBER_BY_KIND[change.kind])
        by_slot = {"attribute": OpAttrInfo, None: OpBugfixInfo}
        self._info = by_slot.get(change.slot, OpInputOutputInfo)(change)

    def type(self) -> OpUpdateType:
        return self._type

    def info(self) -> Any:
        return self._info


class CheckpointDesc:
    """What Paddle calls OpVersionDesc: the changes of a checkpoint, to be read."""

    def __init__(self, changes: tuple[Change, ...]) -> None:
        self._updates = [OpUpdateBase(change) for change in without_renames(changes)]

    def infos(self) -> list[OpUpdateBase]:
        return list(self._updates)


OpVersionDesc = CheckpointDesc


class OpCheckpoint:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._note = checkpoint.note
        self._desc = CheckpointDesc(checkpoint.changes)

    def note(self) -> str:
        return self._note

    def version_desc(self) -> CheckpointDesc:
        return self._desc


class OpVersion:
    def __init__(self, history: list[Checkpoint]) -> None:
        self._checkpoints = [OpCheckpoint(checkpoint) for checkpoint in history]

    def version_id(self) -> int:
        return len(self._checkpoints)

    def checkpoints(self) -> list[OpCheckpoint]:
        return list(self._checkpoints)


_chosen: dict[str, OpVersion] | None = None


def use(at: str = "paddle", *, ledger: Ledger | StrPath | None = None) -> None:
    """Answer for the ref `at` from now on, as the ledger has it at this moment.

    Until this is called, the answers are those of the default ledger's newest Paddle.
    """
    global _chosen
    with ExitStack() as stack:
        if not isinstance(ledger, Ledger):
            ledger = stack.enter_context(
                Ledger.default() if ledger is None else Ledger.open(ledger)
            )
        state = ledger.at(at)
        _chosen = {op: OpVersion(state.history(op)) for op in state.version_map()}
    if OpLastCheckpointChecker._instance:
        OpLastCheckpointChecker._instance._load()


def get_op_version_map() -> dict[str, OpVersion]:
    """Every operator that has a checkpoint."""
    if _chosen is None:
        use()
    return dict(_chosen or {})


class OpLastCheckpointChecker:
    """A singleton, because its callers expect one."""

    _instance: ClassVar["OpLastCheckpointChecker | None"] = None

    def __new__(cls) -> "OpLastCheckpointChecker":
        if cls._instance is None:
            instance = super().__new__(cls)
            instance._load()
            cls._instance = instance
        return cls._instance

    def _load(self) -> None:
        self.raw_version_map = get_op_version_map()
        self.checkpoints_map = {
            op: version.checkpoints()[-1].version_desc().infos()
            for op, version in self.raw_version_map.items()
        }

    def filter_updates(
        self, op_name: str, type: OpUpdateType = OpUpdateType.kInvalid, key: str = ""
    ) -> list[Any]:
        """The infos of the operator's last checkpoint. `kInvalid` and "" match every one."""
        updates = self.checkpoints_map.get(op_name, ())
        infos = [one.info() for one in updates if type in (OpUpdateType.kInvalid, one.type())]
        if key == "":
            return infos
        return [info for info in infos if isinstance(info, _NamedInfo) and info.name() == key]
