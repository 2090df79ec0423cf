"""Checks on the plain values inside a strategy, whether a file or a caller supplied them."""

from collections.abc import Iterable, Mapping, Set
from operator import index
from typing import Any

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput

INT32 = range(-(2**31), 2**31)
UINT32 = range(2**32)
INT64 = range(-(2**63), 2**63)
MAX_NAME = 4096


def integer(value: Any, what: str, allowed: range) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or is_list(value):
        raise InvalidInput(f"{what}: {abridged(value)} is not an integer")
    if index(value) not in allowed:
        raise InvalidInput(f"{what}: {abridged(value)} is outside {allowed[0]} to {allowed[-1]}")
    return index(value)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def items(value: Any, what: str) -> tuple[Any, ...]:
    if not is_list(value):
        raise InvalidInput(f"{what} must be a list, not {abridged(value)}")
    return tuple(value)


def integers(value: Any, what: str, allowed: range) -> tuple[int, ...]:
    return tuple(integer(item, what, allowed) for item in items(value, what))


def name_of(value: Any, what: str) -> str:
    try:
        if isinstance(value, str) and 0 < len(value.encode()) <= MAX_NAME:
            return value
    except UnicodeEncodeError:
        pass
    raise InvalidInput(f"{what} name {abridged(value)} must be 1 to {MAX_NAME} bytes of UTF-8")


def first_few(names: Iterable[object], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    every = [str(name) for name in names]
    if len(every) <= shown + 1:
        return ", ".join(every)
    return f"{', '.join(every[:shown])} and {len(every) - shown} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
