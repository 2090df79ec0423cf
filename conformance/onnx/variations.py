"""ONNX's node tests in the forms that real models take, converted to other targets and back.

    python -m conformance.onnx.variations [--seed N] [--every N] [--names TEXT]

Each case gets a seeded choice of constant operands, dynamic sizes, a wrapper and a target.
"""

import argparse
import random
import tempfile
from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from conformance.onnx import scoring
from opledger.ledger import Ledger

TARGETS = (7, 8, 9, 9, 10, 10, 11, 12, 13, 14, 15, 16, 18, 19, 20, 21, 22, 23, 24, 26)


def with_constant_operands(case, model):
    """Every input but the first becomes an initializer."""
    inputs, expected = case.data_sets[0]
    if len(inputs) != len(model.graph.input) or not all(isinstance(x, np.ndarray) for x in inputs):
        return case
    for value, array in list(zip(model.graph.input, inputs, strict=True))[1:]:
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    del model.graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    return replace(case, data_sets=[(inputs[:1], expected)])


def with_dynamic_sizes(case, model):
    for value in (*model.graph.input, *model.graph.output):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"{value.name}_{axis}"
    return case


def inside_a_branch(case, model):
    graph = model.graph
    branch = helper.make_graph(graph.node, "branch", [], graph.output, value_info=graph.value_info)
    for value in graph.output:
        value.name += "_outer"
    true = helper.make_tensor("always", TensorProto.BOOL, [], [True])
    graph.initializer.append(true)
    names = [value.name for value in graph.output]
    del graph.node[:], graph.value_info[:]
    graph.node.append(
        helper.make_node("If", ["always"], names, then_branch=branch, else_branch=branch)
    )
    model.ir_version = max(model.ir_version, 4)
    return case


def inside_a_function(case, model):
    graph = model.graph
    inputs = [value.name for value in (*graph.input, *graph.initializer)]
    outputs = [value.name for value in graph.output]
    model.functions.append(
        helper.make_function("local", "Body", inputs, outputs, graph.node, model.opset_import)
    )
    del graph.node[:], graph.value_info[:]
    graph.node.append(helper.make_node("Body", inputs, outputs, domain="local"))
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.ir_version = max(model.ir_version, 8)
    return case


def vary(case, chance):
    model = onnx.load_from_string(case.model)
    changes = [with_constant_operands] * (chance.random() < 0.7)
    changes += [with_dynamic_sizes] * (chance.random() < 0.6)
    changes += chance.choice([[], [inside_a_branch], [inside_a_function]])
    for change in changes:
        case = change(case, model)
    name = " ".join([case.name, *(change.__name__ for change in changes)])
    return scoring.with_engine(replace(case, name=name, model=model.SerializeToString()))


def trips(convert, seed=0, every=1, names=""):
    """Yields a label and an outcome for each way down, and for the way back from there."""
    single = [c for c in scoring.cases() if "_expanded" not in c.name and c.opset > min(TARGETS)]
    for original in [case for case in single if names in case.name][seed % every :: every]:
        chance = random.Random(f"{seed} {original.name}")
        case = vary(original, chance)
        model = case.model
        for target in (chance.choice([t for t in TARGETS if t < case.opset]), case.opset):
            label = f"{case.name} to {target}"
            try:
                model = convert(model, target)
            except scoring.Refused as refusal:
                yield label, ("refused", str(refusal))
                break
            yield label, scoring.judge_result(case, model, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take one case in this many")
    parser.add_argument("--names", default="", help="only cases whose name holds this")
    counts = Counter()
    with Ledger.default() as ledger, tempfile.TemporaryDirectory() as folder:
        convert = scoring.Opledger(ledger, folder)
        for label, (outcome, reason) in trips(convert, **vars(parser.parse_args())):
            counts[outcome] += 1
            if outcome != "correct":
                print(outcome, label, " ".join(reason.split())[:400], sep="\t", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
