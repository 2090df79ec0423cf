"""Runs small models on the release that saved them, as PIR and as the converted ProgramDesc."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opledger.analysis.target import Target
from opledger.domain.coverage import Settings
from opledger.domain.targets import Traits
from opledger.frameworks.paddle.formats.model import PIR
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.translation.mappings import OperatorMapping
from opledger.frameworks.paddle.translation.program import try_mappings
from tools.sweep import lab
from tools.sweep.tensors import DATA, FIXED

_LISTINGS = ("operators", "consumers", "translation")
_EQUALS = " => "
"""Between a case and another that is its reference, where PIR itself computes something else."""
_DTYPES = ("float32", "float64", "float16", "int32", "int64", "int8", "uint8", "bool")
_WRONG_IN_PIR = {
    "P.index_put(m, (idx,), ties)": "a second run starts from the first one's result",
    "setitem(y, 1, m[0])": "a second run starts from a constant that the first one changed",
    "F.relu(F.linear(x, w(6, 3), w(3)))": "the fused operator turns NaN into 0",
}
"""Cases whose second run, the one with NaN and infinities, is no reference."""


@dataclass(frozen=True)
class CaseOutcome:
    expression: str
    nodes: Sequence[tuple[str, Settings]]
    difference: str
    """Empty if the two formats gave the same results."""


def written_cases() -> list[str]:
    return list(dict.fromkeys(case for name in _LISTINGS for case in lab.expressions(name)))


def compare(
    release: Target, mappings: Mapping[str, OperatorMapping], expressions: Sequence[str]
) -> list[CaseOutcome]:
    """Those cases that the release saves and runs, and that the mappings convert."""
    source = f"{release.name}-pir"
    cases = {each: lab.Case(source, each.partition(_EQUALS)[0]) for each in expressions}
    references = {each: lab.Case(source, each.rpartition(_EQUALS)[2]) for each in expressions}
    lab.save([*cases.values(), *references.values()])
    working = set(lab.export(list(references.values())))
    with tempfile.TemporaryDirectory() as scratch:
        converted = {}
        for expression, case in cases.items():
            if case.export_problem or references[expression] not in working:
                continue
            program = Pir((case.folder / "model.json").read_bytes(), case.expression)
            result = try_mappings(program, release, mappings.get)
            if result.program:
                (folder := Path(scratch, case.folder.name)).mkdir()
                (folder / "model.pdmodel").write_bytes(result.program.data)
                shutil.copy(case.folder / "model.pdiparams", folder)
                converted[expression] = folder, references[expression].folder, result.settings
        folders = [folder for each in converted.values() for folder in each[:2]]
        runs = lab.run([(folder, release.name) for folder in folders])
    outcomes = []
    for expression, (folder, reference, nodes) in converted.items():
        got, want = runs[folder, release.name], runs[reference, release.name]
        difference = lab.difference(got, want, "finite")
        if not any(known in expression for known in _WRONG_IN_PIR):
            difference = difference or lab.difference(got, want, "non-finite")
        outcomes.append(CaseOutcome(expression, nodes, difference))
    return outcomes


def with_other_dtypes(release: Target, outcomes: Sequence[CaseOutcome]) -> list[str]:
    """The simplest case of each operator and set of operands, for each dtype that has a kernel."""
    simplest: dict[tuple[str, frozenset[str]], str] = {}
    for outcome in sorted(outcomes, key=lambda each: (len(each.nodes), len(each.expression))):
        for op, settings in () if _EQUALS in outcome.expression else outcome.nodes:
            simplest.setdefault((op, frozenset(settings)), outcome.expression)
    found = [
        variant
        for (op, _), expression in simplest.items()
        for variant in _variants(expression, Traits.of(release.signature(op, PIR)).cpu_dtypes)
    ]
    return list(dict.fromkeys(found))


def _variants(expression: str, kernels: frozenset[str]) -> Iterator[str]:
    names = sorted(set(re.findall(r"(?<![.'\w])[a-z]\w*\b(?![=(:])", expression)))
    data = [name for name in names if name in DATA or name in ("f", "g")]
    whole = [name for name in names if name in FIXED and FIXED[name].dtype.kind == "i"]
    other = [name for name in names if name in FIXED and name not in data]

    def cast(chosen: list[str], dtype: str, weights: bool = False) -> str:
        arguments = [
            f"P.cast({name}, '{dtype}')" if name in chosen else name for name in data + other
        ]
        weight = f"lambda *shape: P.cast(w(*shape), '{dtype}')" if weights else "w"
        parameters = ", ".join([*data, *other, "w"])
        return f"(lambda {parameters}: {expression})({', '.join([*arguments, weight])})"

    for dtype in _DTYPES:
        if (data or other) and dtype in (kernels or _DTYPES[:5]):
            yield cast(data or other, dtype, weights=True)
    if data and whole:
        yield cast(whole, "int32" if FIXED[whole[0]].dtype == "int64" else "int64")


def covering(outcomes: Sequence[CaseOutcome]) -> list[str]:
    """Few cases that show as much: each that differed, and two values of each kind of setting."""
    seen: dict[tuple[str, object, str], set[str]] = {}
    chosen = []
    for outcome in sorted(outcomes, key=lambda each: -len(each.nodes)):
        is_new = bool(outcome.difference)
        for op, settings in () if is_new else outcome.nodes:
            facts = [((op, name, each.kind), each.exact) for name, each in settings.items()]
            for key, exact in (*facts, ((op, frozenset(settings), ""), "")):
                values = seen.setdefault(key, set())
                is_new |= len(values) < 2 and exact not in values
                values.add(exact)
        chosen += [outcome.expression] * is_new
    return chosen
