"""The revisions of named strategies, kept in a ledger."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.refs import parse_time
from opledger.domain.strategies import MAX_CONTENT_BYTES, StrategyContentStored, StrategyRecorded
from opledger.frameworks.mindspore import files
from opledger.frameworks.mindspore.comparison import StrategyDiff, diff, mean_the_same
from opledger.frameworks.mindspore.descriptions import describe
from opledger.frameworks.mindspore.fields import first_few, name_of
from opledger.frameworks.mindspore.model import Content, FileFormat, Groups, Strategy
from opledger.frameworks.mindspore.warnings import losses_since, warnings_for
from opledger.ledger import Ledger, journal_of
from opledger.store.files import StrPath

REGISTRY = "mindspore"
_REF = re.compile(r"([^@]+)(?:@(?:([0-9]{1,18})|([0-9]{4}-.+)))?")


@dataclass(frozen=True)
class Revision:
    """`seq` is its event, by which it can be retracted; `file` is the name that it came from."""

    name: str
    number: int
    sha256: str
    format: FileFormat
    note: str
    file: str | None
    seq: int
    time: str
    actor: str

    @property
    def ref(self) -> str:
        """As in `gpt@1`."""
        return f"{self.name}@{self.number}"


class Recorded(NamedTuple):
    """The latest revision, and whether recording the file appended it."""

    revision: Revision
    appended: bool


class RevisionMatch(NamedTuple):
    """`exact` if the bytes are the same, and not only the meaning."""

    revision: Revision
    exact: bool


class RevisionStep(NamedTuple):
    """`diff` is None where there is nothing of its kind to compare a revision with."""

    revision: Revision
    summary: str
    diff: StrategyDiff | None


class StrategyHistory:
    """A ledger's strategy and group files.

    A ref is NAME@REVISION, NAME for the latest, or NAME@DATE for the latest by then.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._journal = journal_of(ledger)

    def record(self, name: str, file: StrPath | Content, *, note: str = "") -> Recorded:
        """Append a revision, unless the latest has the same bytes. Warns of what vanished."""
        _check_name(name)
        provenance = None
        if isinstance(file, Strategy | Groups):
            content = file
            files.warn_about(name, list(warnings_for(content)))
        else:
            content = files.load(file)
            provenance = {"file": os.fsencode(os.path.basename(file)).decode(errors="replace")}
        origin = files.origin_of(content)
        if len(origin.data) > MAX_CONTENT_BYTES:
            raise InvalidInput(f"{name} is over the limit of {MAX_CONTENT_BYTES // 2**20} MiB")
        sha256 = hashlib.sha256(origin.data).hexdigest()
        with self._journal.transaction():
            latest = self._latest(name)
            if latest and latest.sha256 == sha256:
                revision = _revision(latest)
                if note and note != latest.note:
                    files.warn_about(revision.ref, ["nothing changed, so the note was not kept"])
                return Recorded(revision, appended=False)
            if latest:
                losses = list(losses_since(self._content(latest), content))
                files.warn_about(f"since {_revision(latest).ref}", losses)
            event = self._journal.stage(
                StrategyRecorded,
                registry=REGISTRY,
                name=name,
                revision=self._last_number(name) + 1,
                content=self._store(sha256, origin.data),
                sha256=sha256,
                format=origin.format,
                note=note,
                provenance=provenance,
            )
        committed = event.model_copy(update={"time": self._journal.time})
        return Recorded(_revision(committed), appended=True)

    def revisions(self, name: str | None = None) -> list[Revision]:
        """Those of one name or of all, oldest first, without the retracted."""
        return [_revision(event) for event in self._events(name)]

    def revision(self, ref: str) -> Revision:
        """The revision that `NAME`, `NAME@N` or `NAME@DATE` names."""
        return _revision(self._event(ref))

    def load(self, ref: str) -> Content:
        """The strategy or the groups of that revision."""
        return self._content(self._event(ref))

    def export(
        self, ref: str, path: StrPath, *, format: FileFormat | None = None, force: bool = False
    ) -> Revision:
        """Write a revision: byte for byte, unless its form has to change.

        A file that this ledger could not write again is replaced only with `force`.
        """
        event = self._event(ref)
        format = files.format_for(path, format, event.format)
        data, lost = self._encoded(event, format)
        files.write(data, path, format, "a recorded strategy", self._can_export, force=force)
        files.warn_about(path, lost)
        return _revision(event)

    def identify(self, content: Content) -> list[RevisionMatch]:
        """The revisions, of any name, that mean the same as `content`, oldest first."""
        sha256 = hashlib.sha256(files.origin_of(content).data).hexdigest()
        same = {sha256: True}
        matches = []
        for event in self._events(None):
            if event.sha256 not in same:
                same[event.sha256] = mean_the_same(self._content(event), content)
            if same[event.sha256]:
                matches.append(RevisionMatch(_revision(event), exact=event.sha256 == sha256))
        return matches

    def changes(self, name: str | None = None) -> Iterator[RevisionStep]:
        """Each of `revisions(name)`, compared with the one before it."""
        previous: dict[str, Content] = {}
        for event in self._events(name):
            old, new = previous.get(event.name), self._content(event)
            previous[event.name] = new
            found = diff(old, new) if old is not None and type(old) is type(new) else None
            yield RevisionStep(_revision(event), describe(new), found)

    def _encoded(self, event: StrategyRecorded, format: FileFormat) -> tuple[bytes, list[str]]:
        if format == event.format:
            return self._data(event), []
        return files.encode(self._content(event), format)

    def _can_export(self, content: Content) -> bool:
        """Whether the file's bytes are those of a revision, as recorded or as converted."""
        origin = files.origin_of(content)
        sha256 = hashlib.sha256(origin.data).hexdigest()
        if self._journal.records(StrategyContentStored, REGISTRY, sha256):
            return True
        others = {e.sha256: e for e in self._events(None) if e.format != origin.format}
        for event in reversed(others.values()):
            with suppress(InvalidInput):  # not every revision fits the other form
                if self._encoded(event, origin.format)[0] == origin.data:
                    return True
        return False

    def _events(self, name: str | None) -> list[StrategyRecorded]:
        if name is not None:
            _check_name(name)
        events = self._journal.records(StrategyRecorded, REGISTRY, name)
        if name is not None and not events:
            known = {event.name for event in self._events(None)}
            raise NotFound(
                f"no strategy named {name} in {self._journal.name}",
                nearest_names(name, known) or "Record one with `opledger strategy record`.",
            )
        return events

    def _event(self, ref: str) -> StrategyRecorded:
        match = _REF.fullmatch(ref)
        if not match:
            raise InvalidInput(
                f"{abridged(ref)} is not a revision",
                "Write NAME, NAME@3 or NAME@2026-03-01. `opledger strategy log` lists them.",
            )
        name, events = match[1], self._events(match[1])
        if match[3]:
            time = parse_time(match[3], end_of_day=True)
            if earlier := [event for event in events if event.time <= time]:
                return earlier[-1]
            raise NotFound(
                f"{name} has no revision by {match[3]}",
                f"Its first is from {events[0].time[:19]}Z.",
            )
        if match[2] is None:
            return events[-1]
        number = int(match[2])
        for event in events:
            if event.revision == number:
                return event
        cause = "was retracted" if 1 <= number <= self._last_number(name) else "does not exist"
        numbers = first_few(event.revision for event in reversed(events))
        raise NotFound(f"{name}@{number} {cause}", f"The revisions of {name} are {numbers}.")

    def _latest(self, name: str) -> StrategyRecorded | None:
        journal = self._journal
        found = journal.index.records(StrategyRecorded.__name__, REGISTRY, name, journal.size())
        return journal.event_as(StrategyRecorded, found[-1]) if found else None

    def _last_number(self, name: str) -> int:
        """Retracted revisions count, so that a number never comes to mean another file."""
        seq = self._journal.index.last_record(StrategyRecorded.__name__, REGISTRY, name)
        return self._journal.event_as(StrategyRecorded, seq).revision if seq else 0

    def _store(self, sha256: str, data: bytes) -> int:
        if stored := self._journal.records(StrategyContentStored, REGISTRY, sha256):
            return stored[0].seq
        fields = StrategyContentStored.fields_for(data)
        return self._journal.stage(StrategyContentStored, registry=REGISTRY, **fields).seq

    def _data(self, event: StrategyRecorded) -> bytes:
        stored = self._journal.event_as(StrategyContentStored, event.content)
        if stored.name != event.sha256:
            raise self._journal.store.connection.damaged(
                f"event {event.content} is not the content of {_revision(event).ref}"
            )
        return stored.data()

    def _content(self, event: StrategyRecorded) -> Content:
        return files.decode(self._data(event), _revision(event).ref)


def _check_name(name: str) -> None:
    if "@" in name_of(name, "the strategy"):
        raise InvalidInput(f"the name {abridged(name)} holds '@', which sets off a revision")


def _revision(event: StrategyRecorded) -> Revision:
    return Revision(
        name=event.name,
        number=event.revision,
        sha256=event.sha256,
        format=event.format,
        note=event.note,
        file=event.provenance.file if event.provenance else None,
        seq=event.seq,
        time=event.time,
        actor=event.actor,
    )
