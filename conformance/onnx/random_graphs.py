"""Random small graphs, migrated to a random opset and run on awkward values in several shapes.

python -m conformance.onnx.random_graphs [--seed N] [--count N] [--first N] [--nodes NAME,...]
"""

import argparse
import contextlib
import copy
import multiprocessing
import tempfile
from collections import Counter
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from conformance.onnx import random_nodes, scoring
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.ledger import Ledger

OPSETS = (7, 8, 9, 10, 10, 11, 11, 12, 13, 13, *range(14, 29), 23, 24, 25)
TYPES = ("f4",) * 12 + ("f8", "f8", "f2", "i8", "i8", "i4", "i1", "u1", "i2", "u2", "?")
ORDINARY = ("normal", "halves", "large mean", "wide range", "constant")
OUTCOMES = ("same", "refused", "unjudged", "edge", "wrong")
"""`edge` differs only with a NaN, an infinity or an empty tensor."""
RUNNING = multiprocessing.Array("c", 16, lock=False)
"""The outcome, should the process die now."""


class Trial(NamedTuple):
    number: int
    outcome: str
    reason: str
    runs: int
    graph: str = ""


def values(random, shape, dtype, style):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        choices = [limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1, 2]
        if style in ("wide range", "special"):
            return np.asarray(random.choice(np.array(choices, dtype), shape))
        return np.asarray(random.integers(max(limits.min, -4), 5, shape), dtype)
    numbers = np.asarray(random.normal(size=shape) * 2)
    if style == "special":
        specials = random.choice([np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max], shape)
        numbers = np.where(random.random(shape) < 0.3, specials, numbers)
    numbers = {
        "halves": lambda: np.round(numbers) / 2,
        "large mean": lambda: numbers + (30 if dtype.itemsize == 2 else 1000),
        "wide range": lambda: numbers * 10.0 ** random.integers(-6, 4),
        "constant": lambda: np.full(shape, 3),
    }.get(style, lambda: numbers)()
    return np.asarray(numbers, dtype)


class Draft:
    """A chain of nodes. `value` is its end, and `shape` and `dtype` are what that held."""

    def __init__(self, random, opset):
        self.random, self.opset = random, opset
        self.nodes, self.weights, self.feeds, self.free = [], [], {}, {}
        self.is_complete = False
        self.drawn = set()
        """The inputs that may hold any value."""
        shape = [self.pick(1, 2, 2, 3, 4, 4, 5, 10) for _ in range(self.pick(1, 2, 3, 4, 4, 4, 4))]
        self.shape, self.dtype = shape, np.dtype(self.pick(*TYPES))
        self.open_share = self.pick(0, 0.5, 1)
        self.value = self._input(self.values(shape))
        self.drawn.add(self.value)

    @property
    def rank(self):
        return len(self.shape)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def axis(self):
        return int(self.random.integers(-self.rank, self.rank))

    def axes(self):
        chosen = self.random.permutation(self.rank)[: self.pick(1, 2)].tolist()
        return [axis - self.pick(0, self.rank) for axis in chosen]

    def values(self, shape, dtype=None):
        return values(self.random, shape, dtype or self.dtype, self.pick("normal", "halves"))

    def indices(self, size, shape):
        return self.given(np.asarray(self.random.integers(-size, size, shape)))

    def operand(self, shape):
        operand = self.given(self.values(shape))
        if isinstance(operand, str):
            self.drawn.add(operand)
        return operand

    def given(self, array):
        """As a constant, or as an input of the model."""
        return self._input(array) if self.pick(0, 1) else array

    def _input(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        self.free[name] = [self.random.random() < self.open_share for _ in array.shape]
        return name

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.weights.append(numpy_helper.from_array(np.asarray(operand), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def side(self, op, *operands, outputs=1, **arguments):
        """Add a node beside the chain."""
        schema = onnx.defs.get_schema(op, self.opset)
        inputs = [*operands, *(arguments.get(port.name) for port in schema.inputs[len(operands) :])]
        while inputs[-1] is None:
            inputs.pop()
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        node = helper.make_node(op, list(map(self._name, inputs)), names)
        for name, declared in schema.attributes.items():
            value = arguments.get(name)
            if isinstance(value, np.ndarray):
                value = value.astype(float).tolist()
            if value is not None:
                node.attribute.append(helper.make_attribute(name, value, attr_type=declared.type))
        self.nodes.append(node)
        return names[0]

    def node(self, op, *operands, **arguments):
        self.value = self.side(op, self.value, *operands, **arguments)

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        inputs = []
        for name, array in self.feeds.items():
            sizes = enumerate(array.shape)
            shape = [f"{name}_{axis}" if self.free[name][axis] else size for axis, size in sizes]
            inputs += [self._declared(name, array.dtype, shape)] * (name in read)
        output = onnx.ValueInfoProto(name=self.value)
        graph = helper.make_graph(self.nodes, "random", inputs, [output], self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        ir_version = max(4, helper.find_min_ir_version_for(opsets))
        return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)

    def finished(self):
        model = self.model()
        model.graph.output[0].CopyFrom(self._declared(self.value, self.dtype, [None] * self.rank))
        return model

    @staticmethod
    def _declared(name, dtype, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    def all_feeds(self):
        """Each style of values, and the open sizes changed in three ways, the last to zero."""
        first = list(self.feeds["x0"].shape)
        changes = [{}] * 6 + [{size: new} for new in (1, 7, 0) for size in [self.pick(*first)]]
        for style, change in zip([*ORDINARY, "special", *ORDINARY], changes, strict=False):
            feeds = dict(self.feeds)
            for name in sorted(self.drawn):
                pairs = zip(feeds[name].shape, self.free[name], strict=True)
                shape = [change.get(size, size) if is_free else size for size, is_free in pairs]
                feeds[name] = values(self.random, shape, feeds[name].dtype, style)
            yield feeds


class Session:
    def __init__(self, model, optimised=True):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model, options)

    def __call__(self, feeds):
        """The output, or the error."""
        given = {each.name: feeds[each.name] for each in self._session.get_inputs()}
        try:
            return self._session.run(None, given)[0]
        except Exception as error:
            return error


def draw(random, kinds):
    """One to four nodes that onnxruntime runs."""
    draft, wanted = None, random.choice([1, 1, 2, 2, 3, 4])
    while wanted:
        trial = copy.copy(draft or Draft(random, int(random.choice(OPSETS))))
        for field in ("nodes", "weights", "feeds", "free", "drawn"):
            setattr(trial, field, copy.copy(getattr(trial, field)))
        try:
            trial.pick(*kinds)(trial)
            result = Session(trial.model().SerializeToString(), optimised=False)(trial.feeds)
        except Exception:  # such a node does not exist for this shape, type or opset
            result = None
        if isinstance(result, np.ndarray) and trial.nodes and 0 < result.size < 20_000:
            trial.shape, trial.dtype = list(result.shape), result.dtype
            draft, wanted = trial, 0 if trial.is_complete else wanted - 1
        elif draft and random.random() < 0.1:
            break
    return draft


def distance(got, want):
    """As a share of the largest value; infinite if they differ in any other way."""
    if not isinstance(got, np.ndarray) or (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    if want.dtype.kind != "f":
        return 0 if np.array_equal(got, want) else np.inf
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return np.inf
    got, want = got[finite].astype(np.longdouble), want[finite].astype(np.longdouble)
    share = np.abs(got - want).max(initial=0) / np.abs(want).max(initial=1e-3)
    return np.inf if np.isnan(share) else float(share)


def sensitivity(draft, session, feeds, want):
    """How far the original moves when its inputs change in their last places."""

    def nudged(array):
        # Some operators compute in float32 whatever their type.
        last_place = max(np.finfo(array.dtype).eps, np.finfo(np.float32).eps)
        noise = draft.random.integers(-2, 3, array.shape) * float(last_place)
        return np.asarray(array * (1 + noise), array.dtype)

    floats = [name for name in sorted(draft.drawn) if feeds[name].dtype.kind == "f"]
    runs = (session({**feeds, **{n: nudged(feeds[n]) for n in floats}}) for _ in range(8))
    return max(distance(got, want) for got in runs)


def false_size(model, feeds, result):
    """Whether opledger believes a size of the output, or its equality to another, wrongly."""
    scope = Scope(model.graph)
    for node in model.graph.node:
        scope.infer(node, onnx.defs.get_schema(node.op_type, model.opset_import[0].version))
    meant = {}
    for value in model.graph.input:
        meant.update(zip(scope.sizes(value.name), feeds[value.name].shape, strict=True))
    believed = scope.sizes(model.graph.output[0].name)
    return believed is not None and (
        len(believed) != result.ndim
        or any(
            real != (size if isinstance(size, int) else meant.setdefault(size, real))
            for size, real in zip(believed, result.shape, strict=True)
        )
    )


def judge(draft, convert, target):
    """The outcome, its reason, and how many runs were compared."""
    RUNNING.value = b"unjudged"
    model = draft.finished()
    original = model.SerializeToString()
    try:
        before, plain = Session(original), Session(original, optimised=False)
    except Exception:
        return "unjudged", "the optimiser fails on the original", 0
    try:
        result = convert(original, target)
    except scoring.Refused as refusal:
        return "refused", str(refusal), 0
    RUNNING.value = b"wrong"
    try:
        after = Session(result)
    except Exception as error:
        return "wrong", f"it does not load: {error}", 0
    outcome, runs = ("unjudged", "onnxruntime disagrees with itself on the original"), 0
    types = (draft.dtype, *(array.dtype for array in draft.feeds.values()))
    tolerance = 1e-2 if np.float16 in types else 1e-3
    for index, feeds in enumerate(draft.all_feeds()):
        RUNNING.value = b"unjudged"
        want = before(feeds)
        if not isinstance(want, np.ndarray) or distance(plain(feeds), want) > tolerance:
            continue
        used = [want, *(feeds[value.name] for value in model.graph.input)]
        fault = "wrong" if all(each.size and _is_ordinary(each) for each in used) else "edge"
        RUNNING.value = fault.encode()
        runs, got, reason = runs + 1, after(feeds), None
        if (gap := distance(got, want)) > tolerance:
            is_array = isinstance(got, np.ndarray) and got.shape == want.shape
            if not is_array or gap > 4 * sensitivity(draft, before, feeds, want):
                shown = [str(each.ravel()[:8] if is_array else each) for each in (got, want)]
                reason = f"run {index}: by {gap:.2g}: {shown[0][-250:]}, not {shown[1][:150]}"
        elif false_size(model, feeds, want):
            reason = f"run {index}: a size is inferred wrongly for {want.shape}"
        if reason and fault == "wrong":
            return "wrong", reason, runs
        if reason or outcome[0] == "unjudged":
            outcome = ("edge", reason) if reason else ("same", "")
    return *outcome, runs


def _is_ordinary(array):
    """The largest float counts as an infinity, which any sum makes of it."""
    if array.dtype.kind != "f":
        return True
    return bool(np.isfinite(array).all() and (array < np.finfo(array.dtype).max).all())


def trials(seed, count, first=0, kinds=random_nodes.NODES):
    """Yields a Trial for each graph. They run in a child, since onnxruntime can crash."""
    context, number = multiprocessing.get_context("fork"), first

    def work(pipe):
        onnxruntime.set_default_logger_severity(4)
        np.seterr(all="ignore")
        with Ledger.catalog() as ledger, tempfile.TemporaryDirectory() as folder:
            convert = scoring.Opledger(ledger, folder)
            for each in range(number, first + count):
                draft = draw(np.random.default_rng([seed, each]), kinds)
                target = draft.pick(*(opset for opset in OPSETS if opset != draft.opset))
                pipe.send(describe(draft, target))
                pipe.send(Trial(each, *judge(draft, convert, target)))

    while number < first + count:
        reader, writer = context.Pipe(duplex=False)
        child, graph = context.Process(target=work, args=[writer]), ""
        child.start()
        writer.close()
        with reader, contextlib.suppress(EOFError):
            while True:
                if isinstance(message := reader.recv(), str):
                    graph = message
                else:
                    yield message._replace(graph=graph)
                    number, graph = number + 1, ""
        child.join()
        if child.exitcode > 0:
            raise RuntimeError(f"graph {number} raised an error: {graph}")
        if child.exitcode < 0:
            outcome = RUNNING.value.decode() if graph else "unjudged"
            yield Trial(number, outcome, f"onnxruntime died of signal {-child.exitcode}", 0, graph)
            number += 1


def describe(draft, target):
    text = " ".join(onnx.printer.to_text(draft.finished().graph).split())
    return f"from {draft.opset} to {target}: {text}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first graph")
    parser.add_argument("--nodes", help="only these functions of random_nodes.py")
    parser.add_argument("--show", default="wrong,edge", help="the outcomes to list")
    given, counts = parser.parse_args(), Counter()
    names = given.nodes.split(",") if given.nodes else []
    kinds = [getattr(random_nodes, name) for name in names] or random_nodes.NODES
    for trial in trials(given.seed, given.count, given.first, kinds):
        counts[trial.outcome] += 1
        if trial.outcome in given.show:
            reason = " ".join(trial.reason.split())
            print(trial.outcome, trial.number, reason, trial.graph, sep="\t", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
