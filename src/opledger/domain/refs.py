"""Points in history: `paddle`, `paddle@3.0.0`, `paddle@#120` and `paddle@2026-03-01`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import lru_cache

from packaging.version import InvalidVersion, Version

from opledger.domain.base import MAX_NAME, abridged
from opledger.domain.errors import InvalidInput
from opledger.domain.snapshots import Release

LOCAL = "local"
_DATE_LIKE = re.compile(r"\d{4}-\d{1,2}-\d{1,2}([T ].*)?")
_RELEASE_NAME = re.compile(rf"\w[\w.+/-]{{0,{MAX_NAME - 1}}}")
_REGISTRY_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME - 1}}}")
_FORMS = "Write REGISTRY, REGISTRY@RELEASE, REGISTRY@#EVENT or REGISTRY@YYYY-MM-DD."


@dataclass(frozen=True)
class Ref:
    registry: str
    release: str | None = None
    seq: int | None = None
    time: str | None = None

    def __str__(self) -> str:
        point = self.release or self.time or (None if self.seq is None else f"#{self.seq}")
        return f"{self.registry}@{point}" if point else self.registry


@lru_cache(maxsize=1024)
def parse_ref(text: str) -> Ref:
    registry, at, point = text.partition("@") if isinstance(text, str) else ("", "", "")
    if _REGISTRY_NAME.fullmatch(registry):
        if not at:
            return Ref(registry)
        if re.fullmatch(r"#[0-9]{1,18}", point):
            return Ref(registry, seq=int(point[1:]))
        if _DATE_LIKE.fullmatch(point):
            return Ref(registry, time=parse_time(point, end_of_day=True))
        if _RELEASE_NAME.fullmatch(point):
            return Ref(registry, release=point)
    raise InvalidInput(f"{abridged(text)} is not a ref", _FORMS)


def parse_release(text: str) -> tuple[str, str]:
    """The registry and the name of a release that is about to be recorded."""
    if _DATE_LIKE.fullmatch(text.partition("@")[2]):
        raise InvalidInput(
            f"{text} looks like a date, and a ref to it would mean that day",
            "Choose another name, such as 2026.3.1.",
        )
    ref = parse_ref(text)
    if ref.release is None:
        raise InvalidInput(f"{text} does not name a release", "Write REGISTRY@NAME: local@1.0.")
    return ref.registry, ref.release


def parse_time(text: str, *, end_of_day: bool = False) -> str:
    """An ISO 8601 date or time, in the form that events use. Without an offset it is UTC."""
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        if end_of_day and len(text) <= len("YYYY-MM-DD"):
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        return format_time(moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc))
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{abridged(text)} is not a date or a time", "Write 2026-03-01 or 2026-03-01T14:30Z."
        ) from None


def format_time(moment: datetime) -> str:
    """The time in UTC at a fixed width, so that times compare as text."""
    return moment.astimezone(timezone.utc).isoformat(timespec="microseconds")[:-6] + "Z"


@lru_cache(maxsize=16_384)
def version_number(name: str) -> Version | None:
    try:
        return Version(name)
    except InvalidVersion:
        return None


def same_minor(first: str, second: str) -> bool:
    """Whether both are final releases of one minor version, such as 2.6.1 and 2.6."""
    versions = [version_number(first), version_number(second)]
    final = [each for each in versions if each and not each.is_prerelease and len(each.release) > 1]
    return len(final) == 2 and final[0].release[:2] == final[1].release[:2]


def newest_patch(minor: str, names: Iterable[str]) -> str | None:
    """The newest of `names` that a name such as 1.15 stands for."""
    patches = [name for name in names if minor.count(".") == 1 and same_minor(minor, name)]
    return max(patches, key=Version, default=None)


def version_order(release: Release) -> tuple[Version | None, str]:
    """The sort key of a release whose name is a version number."""
    return version_number(release.name), release.name


def version_sort_key(name: str) -> str | None:
    """Text that sorts as the version number does, for SQL. No key is the start of another."""
    version = version_number(name)
    if version is None:
        return None

    def number(value: int) -> str:
        return f"{len(str(value)):03}{value}"

    release = list(version.release)
    while release and not release[-1]:
        release.pop()
    pre, post, dev = version.pre, version.post, version.dev
    # PEP 440: 1.0.dev0 < 1.0a0 < 1.0 < 1.0.post0, and in a local part words sort before numbers.
    no_pre = "-" if post is None and dev is not None else "z"
    local = version.local.split(".") if version.local else []
    parts = (
        "".join(map(number, (version.epoch, *release))),
        pre[0] + number(pre[1]) if pre else no_pre,
        "-" if post is None else number(post),
        "z" if dev is None else number(dev),
        "".join(f"~{number(int(part))}" if part.isdigit() else f"{part}," for part in local),
    )
    return " ".join(parts) + " "


def in_release_order(recorded: Sequence[Release]) -> list[Release]:
    """Sort by version number if every name is one. Otherwise keep the recorded order."""
    if all(version_number(release.name) is not None for release in recorded):
        return sorted(recorded, key=version_order)
    return list(recorded)
