"""The application's own functions, each of which stands for one checkpoint in one direction."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from opledger.analysis.program import MAX_NESTING
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.migrator.attributes import known
from opledger.migrator.registry import OperatorHistory

SavedNode = Mapping[str, Any]


class _AttrsWithDefaults(dict[str, Any]):
    """`attrs[name]` of an attribute that is not set gives its default, and does not set it."""

    __slots__ = ("op", "version")
    op: OperatorHistory
    version: int

    def __missing__(self, name: str) -> Any:
        if default := known(self.op.attributes.default(name, self.version)):
            return default.to_python()
        raise KeyError(name)


class CheckpointFunction:
    """`versions` are those of the other operators whose nodes it returns."""

    def __init__(
        self,
        function: Callable[..., object],
        op: OperatorHistory,
        near: int,
        far: int,
        versions: Mapping[OperatorHistory, int],
    ) -> None:
        self.op, self.near, self.far, self.versions = op, near, far, versions
        self._function = function
        self._takes_node = _takes_node(function)

    def __str__(self) -> str:
        return f"the function that takes {self.op.name} from version {self.near} to {self.far}"

    def __call__(self, node: SavedNode, attrs: Mapping[str, Any]) -> dict[str, Any] | list[Any]:
        """The node's new attributes, or the nodes that replace it."""
        own = _AttrsWithDefaults(attrs)
        own.op, own.version = self.op, self.near
        for name, value in attrs.items():
            if type(value) in _CONTAINERS:
                own[name] = _copied(value)
        if self._takes_node:
            whole = _copied({**node, "op": self.op.names[self.near], "attrs": None})
            result = self._function(own, node={**whole, "attrs": own})
        else:
            result = self._function(own)
        if type(result) is dict or isinstance(result, Mapping):
            if not ("attrs" in result and "op" in result and "attrs" not in attrs):
                return dict(result)
            result = [result]
        if not isinstance(result, list | tuple):
            raise InvalidInput(
                f"{self} returned {abridged(result)}",
                "Return the new attributes, or a list of nodes, or raise MigrationRefused.",
            )
        for each in result:
            require_node(each, f"a node from {self}")
        if self._takes_node:
            return list(result)
        return [{**node, "attrs": {}, **each} for each in result]


def require_node(node: object, what: str) -> None:
    if not isinstance(node, Mapping) or not isinstance(node.get("op"), str):
        raise InvalidInput(f"{what} must be a mapping whose `op` is text, not {abridged(node)}")
    if not isinstance(attrs := node.get("attrs", {}), Mapping):
        raise InvalidInput(f"the `attrs` of {what} must be a mapping, not {abridged(attrs)}")


def _takes_node(function: Callable[..., object]) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions, such as dict, have no signature.
        return False
    extra = {"node": None} if "node" in list(signature.parameters)[1:] else {}
    try:
        signature.bind(None, **extra)
    except TypeError:
        raise InvalidInput(
            f"a migration function cannot have the parameters {signature}",
            "It takes (attrs), or (attrs, node).",
        ) from None
    return bool(extra)


_CONTAINERS = frozenset((list, dict, set, tuple))


def _copied(value: Any, depth: int = 0) -> Any:
    """Copy the plain containers, which a function may edit. Other objects stay themselves."""
    kind = type(value)
    if kind not in _CONTAINERS:
        return value
    if depth > MAX_NESTING:
        raise InvalidInput(f"a value nests more than {MAX_NESTING} deep, or holds itself")
    if kind is dict:
        return {key: _copied(item, depth + 1) for key, item in value.items()}
    return kind([_copied(item, depth + 1) for item in value])
