"""Tries a model on a target: as near its own opset as the target allows, and then at others."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from opledger.analysis.findings import Finding, Fix
from opledger.analysis.plan import depends_on_release
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.frameworks.onnx.assembly import assemble
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN
from opledger.frameworks.onnx.history import History, Opset
from opledger.frameworks.onnx.program import OnnxProgram
from opledger.frameworks.onnx.walk import ModelWalk, WalkStopped

_MOST_OTHER_OPSETS = 4
_MOST_ROUNDS = 3
_OLDEST_USEFUL_OPSET = 7
"""Runtimes implement few of the operators before it."""


@dataclass
class Attempt:
    """One walk, and the model that it makes."""

    walk: ModelWalk
    result: OnnxProgram
    rewrites: list[Rewrite]

    @classmethod
    def of(cls, walk: ModelWalk) -> "Attempt":
        return cls(walk, *assemble(walk))

    @cached_property
    def _next_round(self) -> "Attempt | None":
        """The result, put to the runtime afresh: its nodes have new neighbours."""
        walk = self.walk
        if not walk.limits.is_runtime or self.result is walk.program or walk.is_stuck:
            return None
        if not walk.rewrites and walk.goals == walk.program.opsets:
            return None
        self.result.rounds = walk.program.rounds + 1
        return first_attempt(self.result, walk.history, walk.target)

    @cached_property
    def late_blockers(self) -> list[Finding]:
        """What a runtime has against the result, and further rounds do not repair."""
        again = self._next_round
        found = [each for each in again.walk.findings if each.blocks] if again else []
        if again and found and self.result.rounds < _MOST_ROUNDS and again.fix == "lossless":
            return []
        return [replace(each, fix=None, nodes=()) for each in found]

    @property
    def finished(self) -> "Attempt":
        """With the repairs of the further rounds."""
        again = self._next_round
        if again is None or self.late_blockers or not any(f.blocks for f in again.walk.findings):
            return self
        last = again.finished
        return Attempt(self.walk, last.result, [*self.rewrites, *last.rewrites])

    @cached_property
    def fix(self) -> Fix | None:
        """None if a migration would be refused."""
        if self.walk.is_stuck or not self.result.is_runnable or self.late_blockers:
            return None
        return "lossy" if self.walk.blockers else "lossless"

    @cached_property
    def alternative(self) -> "Attempt | None":
        return at_another_opset(self.walk)


def first_attempt(program: OnnxProgram, history: History, target: Target) -> Attempt:
    """With only what the target cannot run converted."""
    limits, tried = Opset.of(target), program.attempts
    fits = not limits.is_runtime and history.reads(limits, program)
    attempt: Attempt | None = tried.get(target.ref) or (tried.get(None) if fits else None)
    if attempt is None:
        attempt = Attempt.of(ModelWalk(program, history, target))
        is_general = fits and not any(map(depends_on_release, attempt.walk.routes.made.values()))
        tried[None if is_general else target.ref] = attempt
    return attempt


def best_attempt(program: OnnxProgram, history: History, target: Target) -> Attempt:
    """The first, unless that fails and one at another opset does not."""
    first = first_attempt(program, history, target)
    return first if first.fix else first.alternative or first


def lossless_attempt(program: OnnxProgram, history: History, target: Target) -> Attempt | None:
    """As `best_attempt`, for a caller that needs no findings: a walk ends at its first blocker."""
    try:
        attempt = program.attempts.get(target.ref) or Attempt.of(
            ModelWalk(program, history, target, stops_early=True)
        )
    except WalkStopped as stop:
        found = at_another_opset(stop.walk)
    else:
        found = attempt if attempt.fix else attempt.alternative
    return found if found and found.fix == "lossless" else None


def at_another_opset(failed: ModelWalk) -> Attempt | None:
    """The nearest that works. A runtime may accept an opset and lack its kernels."""
    for opset, _ in zip(_other_opsets(failed), range(_MOST_OTHER_OPSETS), strict=False):
        with suppress(WalkStopped):
            walk = ModelWalk(
                failed.program, failed.history, failed.target, opset=opset, stops_early=True
            )
            if (attempt := Attempt.of(walk)).fix:
                return attempt
    return None


def _other_opsets(failed: ModelWalk) -> Iterator[int]:
    """Those that give another version of an operator that each stuck node was refused for."""
    own, refused = failed.goals.get(DEFAULT_DOMAIN), failed.refused_operators
    if own is None or not refused or not all(refused):
        return

    def version(op: str, opset: int) -> int | None:
        """0 where the operator would be rewritten. None for one that never ran on the target."""
        found = failed.history.definition(DEFAULT_DOMAIN, op, opset)
        trials = found and failed.target.trials(op, DEFAULT_DOMAIN, found.since)
        return 0 if found is None else None if trials and trials.worked is None else found.since

    operators = sorted(frozenset().union(*refused))
    tried = [{op: version(op, own) for op in operators}]
    opsets = range(_OLDEST_USEFUL_OPSET, failed.limits.number + 1)
    for opset in sorted(opsets, key=lambda opset: abs(opset - own)):
        versions = {op: version(op, opset) for op in operators}
        changed = {op for op in operators if versions[op] not in (None, tried[0][op])}
        if versions not in tried and all(each & changed for each in refused):
            tried.append(versions)
            yield opset
