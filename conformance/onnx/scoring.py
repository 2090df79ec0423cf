"""Scores opledger and onnx.version_converter on ONNX's own node tests.

    python -m conformance.onnx.scoring [--names TEXT] [--list] [TARGET...]

A conversion is correct if it declares the target opset, passes the full checker, and gives the
expected outputs: on onnxruntime, or on onnx.reference where onnxruntime cannot run the original.
Where that engine misses the expected outputs for the original too, its own will also do.
"""

import argparse
import pickle
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import PIL
from onnx import numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator
from platformdirs import user_cache_path

from opledger.analysis.checking import CONNECT, READ, open_context
from opledger.analysis.migrating import CONVERT, RECHECK
from opledger.analysis.pipeline import ModelPaths, run_passes
from opledger.analysis.target import Timelines
from opledger.frameworks.onnx.framework import Onnx
from opledger.ledger import Ledger
from opledger.store.files import atomic_write

CACHE = user_cache_path("opledger-conformance")
UPWARD = 28
"""The newest opset that onnxruntime runs. Cases go up to it, and down to any other target."""
OUTCOMES = ("correct", "refused", "wrong", "invalid", "unjudged")


@dataclass
class Case:
    """`engine` runs the original, if one does. `own` is what it gives, if not what is expected."""

    name: str
    model: bytes
    opset: int
    data_sets: list
    rtol: float
    atol: float
    engine: str | None = None
    own: list | None = None

    def feeds(self, inputs):
        names = [value.name for value in onnx.load_from_string(self.model).graph.input]
        return dict(zip(names, inputs, strict=False))


def default_opset(model):
    return next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)


@cache
def cases():
    # Without Pillow, the reference evaluator cannot run ImageDecoder.
    versions = "-".join(each.__version__ for each in (onnx, onnxruntime, PIL))
    path = CACHE / f"cases-{versions}.pickle"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            pickle.dump([vars(case) for case in _build_cases()], file)
    return [Case(**fields) for fields in pickle.loads(path.read_bytes())]


def _build_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    for test in tests:
        model = test.model.SerializeToString()
        data_sets = [tuple(list(map(_plain, side)) for side in pair) for pair in test.data_sets]
        case = Case(test.name, model, default_opset(test.model), data_sets, test.rtol, test.atol)
        yield with_engine(case)


def with_engine(case):
    """The case, with the first engine that runs its model and gives the same outputs twice."""
    case = replace(case, engine=None, own=None)
    for engine in ("onnxruntime", "reference"):
        outcome = _run_case(case, case.model, engine)[0]
        if outcome == "wrong":
            case.own = [run(case.model, case.feeds(inputs), engine) for inputs, _ in case.data_sets]
            outcome = _run_case(case, case.model, engine)[0]
        if outcome != "invalid":
            return replace(case, engine=engine if outcome == "correct" else None)
    return case


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def run(model, feeds, engine="onnxruntime"):
    """`model` is bytes or a path."""
    if engine == "reference":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ReferenceEvaluator(model).run(None, feeds)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(None, feeds)


def assert_same(got, expected, rtol, atol):
    if isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, rtol, atol)
    elif expected is None:
        assert got is None
    else:
        got, expected = np.asarray(got), np.asarray(expected)
        assert got.shape == expected.shape, f"shape {got.shape}, not {expected.shape}"
        if expected.dtype.kind in "OSU":
            assert got.tolist() == expected.tolist()
            return
        assert got.dtype == expected.dtype, f"type {got.dtype}, not {expected.dtype}"
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(got, expected)
        else:
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(got.astype(wide), expected.astype(wide), rtol, atol)


def _run_case(case, model, engine):
    for index, (inputs, expected) in enumerate(case.data_sets):
        try:
            got = run(model, case.feeds(inputs), engine)
        except Exception as error:
            return "invalid", f"{engine}: {error}"
        difference = _difference(case, got, expected)
        if difference and (not case.own or _difference(case, got, case.own[index])):
            return "wrong", f"{engine}: {difference}"
    return "correct", ""


def _difference(case, got, expected):
    try:
        assert_same(got, expected, case.rtol, case.atol)
    except (AssertionError, ValueError, TypeError) as error:
        return str(error) or "differs"
    return None


class Refused(Exception):
    pass


class Opledger:
    """The passes of `opledger migrate`, without the receipt or the search for a nearer release."""

    def __init__(self, ledger, folder):
        self.timelines, self.path = Timelines(ledger), Path(folder, "model.onnx")

    def __call__(self, model, target):
        self.path.write_bytes(model)
        paths, point = ModelPaths(self.path, self.path), self.timelines.resolve(f"onnx@{target}")
        with open_context(paths, [Onnx()], self.timelines, point, None) as context:
            run_passes([READ, CONNECT, CONVERT, RECHECK], context)
            if blockers := [finding for finding in context.findings if finding.blocks]:
                raise Refused(f"{blockers[0]} {blockers[0].why or ''}")
            content = Onnx().output_files(context, self.path.with_name("result.onnx")).content
        if isinstance(content, Path):
            return content.read_bytes()
        return content if isinstance(content, bytes) else b"".join(content.chunks())


def peer(model, target):
    try:
        converted = version_converter.convert_version(onnx.load_from_string(model), target)
    except Exception as error:
        raise Refused(str(error)) from None
    return converted.SerializeToString()


def judge(case, convert, target):
    """The outcome, and the reason for it."""
    try:
        return judge_result(case, convert(case.model, target), target)
    except Refused as refusal:
        return "refused", str(refusal)


def judge_result(case, result, target):
    if default_opset(onnx.load_from_string(result)) != target:
        return "invalid", "it declares another opset"
    try:
        onnx.checker.check_model(result, full_check=True)
    except Exception as error:
        return "invalid", f"checker: {error}"
    if case.engine is None:
        return "unjudged", "the original is random, or no engine runs it"
    outcome = _run_case(case, result, case.engine)
    if outcome[0] == "invalid" and case.engine == "reference":  # it lacks many older forms
        return _run_case(case, result, "onnxruntime")
    return outcome


def beyond(target):
    return [c for c in cases() if (0 < c.opset < target if target == UPWARD else c.opset > target)]


def score(convert, target, names=""):
    """By the case's name."""
    return {c.name: judge(c, convert, target) for c in beyond(target) if names in c.name}


def summary(who, target, results):
    counts = Counter(outcome for outcome, _ in results.values())
    figures = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES)
    share = counts["correct"] / max(len(results), 1)
    return f"opset {target}, {who}: {share:.1%} of {len(results)} ({figures})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", type=int, default=[UPWARD, 17, 13, 11])
    parser.add_argument("--names", default="", help="only cases whose name holds this")
    parser.add_argument("--list", action="store_true", help="list ours that are not correct")
    arguments = parser.parse_args()
    with Ledger.default() as ledger, tempfile.TemporaryDirectory() as folder:
        ours = Opledger(ledger, folder)
        for target in arguments.targets:
            results = score(ours, target, arguments.names)
            print(summary("opledger", target, results), flush=True)
            if not arguments.list:
                print(summary("onnx", target, score(peer, target, arguments.names)), flush=True)
                continue
            for name, (outcome, reason) in results.items():
                if outcome != "correct":
                    print(target, outcome, name, " ".join(reason.split())[:400], sep="\t")


if __name__ == "__main__":
    main()
