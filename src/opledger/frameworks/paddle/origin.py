"""Which releases may have saved a model."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opledger.analysis.findings import Finding
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.errors import OpledgerWarning
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram
from opledger.frameworks.paddle.formats.packed import pack
from opledger.frameworks.paddle.formats.pir import EMPTY_LIST, Pir

FROM_HINT = "Name the saving release with --from paddle@RELEASE."


@dataclass(frozen=True)
class Origin:
    """The releases that may have saved a model, and those whose signatures describe it."""

    timeline: RegistryTimeline
    candidates: Sequence[Target]
    described_by: Sequence[Target]
    """Those with signatures stand for themselves; their neighbours stand in for the others."""
    is_inferred: bool = False
    """The file names no release, so one that the ledger lacks may have saved it."""
    patch: str | None = None
    """The release that saved it, if nobody measured that and the candidates stand in for it."""
    ran_on: Target | None = None
    """The saving release with its default settings, if that gave the result to keep."""

    @property
    def names(self) -> list[str]:
        return [self.patch] if self.patch else [release.name for release in self.candidates]

    @property
    def is_bracketed(self) -> bool:
        return any(release not in self.described_by for release in self.candidates)

    @cached_property
    def hints(self) -> set[str]:
        """Attributes that are a mere hint to some operator. This reads every signature."""
        states = (release.state for release in self.described_by if release.state)
        signatures = (s.signature(op, PROGRAM) for s in states for op in s.operators(PROGRAM))
        return {attr.name for known in signatures if known for attr in known.attrs if attr.extra}

    def doubts(self, program: PaddleProgram) -> Iterator[Finding]:
        """A finding if what was measured does not reach as far as the saving release."""
        messages = [
            f"{release} saved it, which lies beyond the releases that were measured"
            for release in self.candidates
            if None in release.timeline.neighbours(release.name)
        ]
        if not self.candidates:
            messages = [f"no release in the ledger is known to save {program.format}"]
            if program.dialect != PIR:
                messages = ["it does not say which release saved it, or its end is cut off"]
        hint = FROM_HINT if self.is_inferred or not self.candidates else None
        for message in messages:
            yield Finding("unknown", "unknown-source", message, basis="release", hint=hint)
        if (ran_on := self.ran_on) and not ran_on.measured_on:
            message = f"nobody has measured {ran_on}, so the result to keep is not known"
            yield Finding("unknown", "unknown-source", message, basis="release", hint=FROM_HINT)
        if self.patch:
            others = " or ".join(release.name for release in self.candidates)
            message = (
                f"nobody has measured {self.patch}, which saved it, so it is taken for {others}"
            )
            yield Finding("warning", "unmeasured-patch", message, basis="release")


def origin_of(program: PaddleProgram, timeline: RegistryTimeline, named: Target | None) -> Origin:
    if named and named.timeline.registry != timeline.registry:
        origin = origin_of(program, timeline, timeline.release(named.name))
        if not (stand_ins := named.timeline.stand_ins(named.name)):
            return replace(origin, ran_on=named, patch=None)
        return replace(origin, ran_on=stand_ins[0], patch=named.name)
    candidates = [named] if named else _candidates(program, timeline)
    is_inferred = bool(candidates) and not named
    is_inferred &= all(release.name != program.release for release in candidates)
    patch = None
    if len(candidates) == 1 and (stand_ins := timeline.stand_ins(candidates[0].name)):
        patch, candidates = candidates[0].name, stand_ins
    described_by: list[Target] = []
    for release in candidates:
        own = program.dialect in release.dialects
        around = [release] if own else reversed(timeline.neighbours(release.name))
        described_by += [other for other in around if other and other not in described_by]
    return Origin(timeline, candidates, described_by, is_inferred, patch)


def warn_if_contradicted(program: PaddleProgram, named: Target) -> None:
    possible = [release.name for release in _candidates(program, named.timeline)]
    if possible and named.name not in possible:
        message = f"{program.what} looks saved by {' or '.join(possible)}; taking {named} as told"
        warnings.warn(message, OpledgerWarning, stacklevel=2)


def _candidates(program: PaddleProgram, timeline: RegistryTimeline) -> list[Target]:
    if isinstance(program, Pir):
        return _pir_candidates(program, timeline)
    if program.release:
        return [timeline.release(program.release)]
    # A build from source writes no number, so only its operator versions can place it.
    if program.stamps is None:
        return []
    stamps = {op: version for op, version in program.stamps.items() if version}
    alike = [p for p in timeline.releases() if p.state and p.state.version_map() == stamps]
    return [release for release in alike if release.measured_on] or alike


def _pir_candidates(program: Pir, timeline: RegistryTimeline) -> list[Target]:
    writers = [p for p in timeline.releases() if p.own_reader.format_version == program.version]
    if marked := [release for release in writers if release.name == program.release]:
        return marked
    shapes = {
        (node.op, tuple((name, attr.type) for name, attr in pack(node)[0].attrs.items()))
        for node in (program.nodes() if len(writers) > 1 else ())
    }
    misfits = {release: sum(_misfits(release, *shape) for shape in shapes) for release in writers}
    best = [release for release in writers if misfits[release] == min(misfits.values())]
    return [release for release in best if release.measured_on] or best


def _misfits(release: Target, op: str, attrs: tuple[tuple[str, str], ...]) -> int:
    """How much of a saved operator this release would have written otherwise."""
    signature = release.signature(op, PIR)
    if signature is None:
        return 1000
    declared = {attr.name: attr for attr in signature.attrs}
    missing = {name for name, attr in declared.items() if attr.required} - dict(attrs).keys()
    return len(missing) + sum(
        name not in declared or type not in (declared[name].type, EMPTY_LIST)
        for name, type in attrs
    )
