"""Exports the cases of cases/consumers.txt, applies a consumer's rules, and runs the real tool.

python -m tools.consumers.survey [CONSUMER...]    lists every case that goes wrong
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opledger import Ledger, Signature, Snapshot
from opledger.analysis.converter import Converter
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.target import RegistryTimeline, Target
from opledger.frameworks.paddle.conversion import convert
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.origin import origin_of
from opledger.frameworks.paddle.settings import settings_of
from tools.catalog.build import read_rules
from tools.consumers import trials
from tools.sweep import lab

FACTS = {"consumes": "paddle", "dialects": ["program"], "compared_with": "2.6.2"}


@dataclass(frozen=True)
class Observation:
    case: lab.Case
    program: PaddleProgram
    """As the consumer got it."""
    problem: str
    """Empty if the converted model computed the same as the release that saved it."""


@cache
def exported() -> list[tuple[lab.Case, lab.Run]]:
    listed = lab.expressions("consumers")
    oldest = lab.export([lab.Case("2.6.2", text) for text in listed])
    newest = lab.export([lab.Case("3.3.1", text) for text in listed])
    # 3.3.1 can no longer write a .pdmodel with gelu, matmul and many others.
    saved = {case.expression for case in newest}
    newest += lab.export([lab.Case("3.0.0", text) for text in listed if text not in saved])
    cases, seen = [], set()
    for case in (*oldest, *newest):
        settings = _settings(case)
        if case.source == "2.6.2" or not settings <= seen:
            cases.append(case)
            seen |= settings
    runs = lab.run([(case.folder, case.release) for case in cases])
    return [(case, runs[case.folder, case.release]) for case in cases]


def _settings(case: lab.Case) -> set[tuple]:
    """All that a profile can see of each node."""
    program = read_program(case.folder / "model.pdmodel")
    weights = program.persistables()
    return {
        (node.op, frozenset(settings_of(node, weights).with_details().items()))
        for node in program.nodes()
    }


@cache
def observe(consumer: str) -> list[Observation]:
    originals = [read_program(case.folder / "model.pdmodel") for case, _ in exported()]
    ops = {node.op for program in originals for node in program.nodes()}
    kept, waiting = [], []
    with tempfile.TemporaryDirectory() as scratch, _accepting(consumer, ops, scratch) as target:
        paddle = RegistryTimeline(target.timeline.ledger, "paddle")
        for (case, expected), original in zip(exported(), originals, strict=True):
            origin = origin_of(original, paddle, paddle.release(case.release))
            made = convert(
                original, OperatorGraph.of(original), origin, Converter(target), "migrate"
            )
            if any(finding.blocks for finding in made.findings):
                continue  # the rules say all that there is to say about it
            path = Path(scratch, f"{len(kept)}.pdmodel")
            path.write_bytes(made.result.serialise())
            waiting.append(trials.trial_of(case.folder, path))
            kept.append((case, read_program(path), expected))
        runs = trials.run(consumer, waiting)
    return [
        Observation(case, program, lab.difference(run, expected, "finite"))
        for (case, program, expected), run in zip(kept, runs, strict=True)
    ]


@contextmanager
def _accepting(consumer: str, ops: Iterable[str], folder: str) -> Iterator[Target]:
    """The consumer with its rules, and a profile that objects to nothing."""
    registry, _, release = consumer.partition("@")
    signatures = {"program": {op: Signature(op=op, dialect="program") for op in ops}}
    facts = {**FACTS, "measured_on": consumer}
    with Ledger.open(Path(folder, "survey.db"), create=True) as ledger:
        with ledger.batch():
            for ref in trials.CONSUMERS:
                ledger.import_release(ref, Snapshot(signatures=signatures, facts=facts))
            for owner, rule in read_rules():
                if owner == registry:
                    ledger.add_rule(rule, registry=registry)
        yield RegistryTimeline(ledger, registry).release(release)


if __name__ == "__main__":
    for name in sys.argv[1:] or trials.CONSUMERS:
        seen = observe(name)
        for one in seen:
            if one.problem:
                print(f"{name}\t{one.case}\t{one.problem}")
        print(f"{name}: {sum(not one.problem for one in seen)} of {len(seen)} work", flush=True)
