"""From converted nodes to a whole model that declares the target's opsets and IR version."""

from collections import Counter
from dataclasses import replace

from onnx import GraphProto, ModelProto, NodeProto, helper

from opledger.analysis.findings import Finding
from opledger.domain.receipts import Rewrite
from opledger.frameworks.onnx import validity
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, dialect_of, domain_of, opset_name
from opledger.frameworks.onnx.formats.protos import (
    declared_sizes,
    reads,
    replace_all,
    subgraphs,
)
from opledger.frameworks.onnx.formats.protos import walk as nodes_within
from opledger.frameworks.onnx.formats.reader import importers, opsets
from opledger.frameworks.onnx.inference import control_flow
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.program import UNKNOWNS_KEY, OnnxProgram
from opledger.frameworks.onnx.walk import ModelWalk


def assemble(walk: ModelWalk) -> tuple[OnnxProgram, list[Rewrite]]:
    """The result and how it came about. What stands in its way joins `walk.blockers`."""
    program, readable = walk.program, walk.limits.ir_version
    source = program.model.proto
    moved = {
        dialect: version
        for owner in reversed(importers(source))
        for dialect, version in opsets(owner).items()
        if walk.goals[dialect] != version
    }
    rewrites = []
    is_edited = bool(moved or walk.rewrites)
    if not is_edited and source.ir_version <= readable:
        return program, []
    # From IR version 4 on, a weight need not be an input.
    ir_version = min(max(source.ir_version, 4), readable)
    if moved and not walk.limits.is_runtime:
        ir_version = readable
    if not is_edited and program.ir_needed[0] <= readable:
        result = ModelProto()
        result.CopyFrom(source)
    else:
        result = _rebuilt(walk)
        rewrites = _rewrites(walk, moved)
        if walk.adds_nodes and _forget_declared_sizes(result, walk.scope):
            rewrites.append(Rewrite(action="drop declared sizes, which added nodes could rely on"))
    if source.ir_version != ir_version:
        rewrites.append(Rewrite(action=f"declare IR version {ir_version}, not {source.ir_version}"))
        result.ir_version = ir_version

    if walk.unknowns and not program.has_unknowns:
        result.metadata_props.add(key=UNKNOWNS_KEY, value="true")

    needed, feature = max(validity.ir_needed(result), validity.ir_needed_by_inputs(source))
    if needed > readable and not walk.blockers:
        message = f"the model uses {feature}, which IR version {readable} lacks"
        walk.block(Finding("fails", "ir-version", message, basis="file"))
    if source.training_info and DEFAULT_DOMAIN in moved:
        message = "the model has training graphs, which opledger does not convert"
        walk.block(Finding("unknown", "format", message, basis="file"))
    converted = OnnxProgram(replace(program.model, proto=result))
    # Beside a size that onnx infers wrongly, the declared one keeps a runtime from trusting it.
    is_needed = any(value.name in walk.scope.misinferred for value in result.graph.value_info)
    if not (walk.blockers or is_needed) and converted.has_stale_hints:
        converted = OnnxProgram(replace(program.model, proto=validity.without_hints(result)))
        rewrites.append(Rewrite(action="drop value_info, which contradicts shape inference"))
    return converted, rewrites


def _rebuilt(walk: ModelWalk) -> ModelProto:
    source, result = walk.program.model.proto, walk.proto
    result.ClearField("functions")
    idle = {name for node in walk.program.protos for name in node.output}
    idle.update(tensor.name for tensor in source.graph.initializer)
    _prune(result.graph, keep=idle - walk.used)
    _drop_added_copies(result.graph, walk)
    if walk.limits.ir_version < 4:
        listed = {value.name for value in result.graph.input}
        result.graph.input.extend(
            helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            for tensor in result.graph.initializer
            if tensor.name not in listed
        )
    in_use = {dialect_of(node.domain) for node in nodes_within(result.graph.node)}
    declared = opsets(source).keys() - {function.domain for function in source.functions}
    replace_all(
        result.opset_import,
        (
            helper.make_opsetid(domain_of(dialect), version)
            for dialect, version in walk.goals.items()
            if version and (dialect in in_use or dialect in declared or dialect == DEFAULT_DOMAIN)
        ),
    )
    return result


def _forget_declared_sizes(model: ModelProto, scope: Scope) -> bool:
    """Whether there were any. What inference establishes, runtimes find again.

    onnxruntime replaces a Shape by the declared sizes. So a batch size of 1, left from before the
    inputs were made dynamic, may be harmless in the original and wrong in the result.
    """
    main = model.graph
    read = {name for node in main.node for name in reads(node)}
    inner = (*main.value_info, *(value for value in main.output if value.name in read))
    measurable = (value for value in inner if value.name not in scope.misinferred)
    doubtful = [dim for value in measurable for dim in scope.doubtful_sizes(value)]
    for node in nodes_within(main.node):
        for graph in subgraphs(node):
            kept = len(control_flow.stacked_outputs(node, graph))
            for value in (*graph.value_info, *graph.input, *graph.output[: -kept or None]):
                doubtful += (dim for dim in declared_sizes(value.type) if dim.HasField("dim_value"))
    for dim in doubtful:
        dim.ClearField("dim_value")
    return bool(doubtful)


def _prune(graph: GraphProto, keep: set[str]) -> None:
    """Remove what the rewrites left unread. `keep` holds what was unread before them."""
    live = {value.name for value in (*graph.output, *graph.input)}
    for annotation in graph.quantization_annotation:
        live.update(entry.value for entry in annotation.quant_parameter_tensor_names)
    nodes = []
    for node in reversed(graph.node):
        outputs = list(filter(None, node.output))
        if any(name in live for name in outputs) or keep.issuperset(outputs):
            for inner in subgraphs(node):
                _prune(inner, keep)
            live.update(reads(node), outputs)
            nodes.append(node)
    replace_all(graph.node, reversed(nodes))
    for field in (graph.initializer, graph.value_info):
        replace_all(field, (each for each in field if each.name in live or each.name in keep))


def _drop_added_copies(graph: GraphProto, walk: ModelWalk) -> None:
    """Where a rewrite ends in an Identity, the node before it can write that value itself."""
    readers = Counter(name for node in graph.node for name in reads(node))
    readers.update(value.name for value in graph.output)
    writers: dict[str, NodeProto] = {}
    kept = []
    for node in graph.node:
        for inner in subgraphs(node):
            _drop_added_copies(inner, walk)
        copied = node.input[0] if node.op_type == "Identity" and not node.domain else ""
        if walk.names.is_fresh(copied) and readers[copied] == 1 and copied in writers:
            writer = writers[node.output[0]] = writers[copied]
            writer.output[list(writer.output).index(copied)] = node.output[0]
        else:
            kept.append(node)
            writers.update(dict.fromkeys(node.output, node))
    replace_all(graph.node, kept)


def _rewrites(walk: ModelWalk, moved: dict[str, int]) -> list[Rewrite]:
    rewrites = list(walk.rewrites)
    if count := len(walk.program.model.proto.functions):
        rewrites.append(Rewrite(action=f"inline {count} local function{'s' * (count > 1)}"))
    for dialect, version in moved.items():
        goal = walk.goals[dialect]
        action = (
            f"declare {opset_name(dialect, goal)}, not {version}" if goal else f"drop {dialect}"
        )
        rewrites.append(Rewrite(action=action))
    return rewrites
