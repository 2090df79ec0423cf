"""Every case: each seed in each version of its operator, varied as the schema allows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from onnx import defs

from opledger.domain.coverage import NodeSettings, Setting
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.formats.protos import Schema
from opledger.frameworks.onnx.settings import NAME, SHARED, SHARED_CONSTANT, SOURCE
from opledger.frameworks.onnx.settings.operands import OPEN, Definition, definition_of
from opledger.ledger.progress import show_progress
from opledger.sweep.onnx import seeds
from opledger.sweep.onnx.building import Case, NotInOpset, alone, bound, build, schema_at
from opledger.sweep.onnx.calls import Call, CaseTensor, op

OLDEST_OPSET = 7
"""onnxruntime reads nothing older."""

_TYPES = {
    "float": "float32", "float16": "float16", "double": "float64", "int64": "int64",
    "int32": "int32", "int8": "int8", "uint8": "uint8", "bool": "bool", "int16": "int16",
    "uint16": "uint16", "uint32": "uint32", "uint64": "uint64", "string": "object",
}  # fmt: skip
_MOST_COMBINATIONS = 32
_FLOAT_VALUES = (0.3, 1.7, -0.6)
_NOT_VARIED = {
    "batch_dims", "block_size", "dtype", "exclude_outside", "group", "high", "low", "max", "min",
    "offset_group", "output_height", "output_width", "rotary_embedding_dim", "sampling_ratio",
    "saturate", "scale", "sorted", "spatial", "stash_type", "targets", "training_mode", "transA",
}  # fmt: skip
"""Another value needs other inputs too, or has no one right result."""
_COMPUTED_SIZES = {
    "Expand": 1, "Gather": 2, "Pad": 1, "Reshape": 2, "Resize": 1, "Slice": 2, "Split": 2,
    "Tile": 2, "TopK": 1,
}  # fmt: skip
"""How many of an operator's integer vectors exporters compute. Axes and steps come last."""
_PATTERN_OPSETS = (9, 11, 12, 13, 14, 17, 18, 19, 20, 21, 22, 23, 25)


def all_cases(operators: Sequence[str] = ()) -> list[Case]:
    """The cases of these operators, or of all."""
    by_operator: dict[tuple[str, str], tuple[list[Call], list[Call]]] = defaultdict(
        lambda: ([], [])
    )
    for index, source in enumerate((seeds.written(), seeds.from_backend_tests())):
        for seed in source:
            if not operators or seed.op in operators:
                by_operator[seed.domain, seed.op][index].append(seed)
    known = {name for _, name in by_operator}
    if missing := next((name for name in operators if name not in known), None):
        raise InvalidInput(
            f"there are no cases for {missing}", "Name it as a model does: --op Conv."
        )
    cases: dict[str, Case] = {}
    with show_progress.get()("Making cases", len(by_operator)) as advance:
        for (domain, name), (written, borrowed) in sorted(by_operator.items()):
            for opsets in _versions(domain, name):
                cases |= {c.digest: c for c in _cases_of_version(written, borrowed, opsets)}
            advance(1)
    unnamed = (case for call in seeds.splits() for case in _unnamed_cases(call))
    cases |= {c.digest: c for c in unnamed if not operators or c.subject.op in operators}
    patterns = (
        call for call in seeds.patterns() if not operators or (call.subject or call.op) in operators
    )
    cases |= {case.digest: case for call in patterns for case in _cases_of_pattern(call)}
    return list(cases.values())


def _versions(domain: str, name: str) -> list[list[int]]:
    """For each version of an operator, the opsets that have it."""
    if not defs.has(name, domain):
        return [[1]]
    oldest, newest = (
        (1, defs.onnx_ml_opset_version()) if domain else (OLDEST_OPSET, defs.onnx_opset_version())
    )
    found = defaultdict(list)
    for opset in range(oldest, newest + 1):
        with suppress(NotInOpset):
            schema: Schema = schema_at(domain, name, opset)
            found[schema.since_version].append(opset)
    return list(found.values())


def _cases_of_version(
    written: list[Call], borrowed: list[Call], opsets: list[int]
) -> Iterator[Case]:
    """Each seed, and variations of the first. A borrowed seed must bring something new."""
    opset, seen, is_first = opsets[0], set[Any](), True
    for seed in (*written, *borrowed):
        usual = _case(seed, opset)
        if usual is None:
            continue
        settings = usual.subject.settings
        features = {*settings.details.items(), frozenset(settings.required.items())}
        if seed not in written and features <= seen:
            continue
        has_new_form = frozenset(settings.details.items()) not in seen or seed.op != "Cast"
        seen |= {*features, frozenset(settings.details.items())}
        schema = schema_at(seed.domain, seed.op, opset)
        call = bound(seed, schema)
        found: list[Case | None] = [usual]
        if is_first or (seed in written and has_new_form):
            found += [_case(each, opset, dynamic=True) for each in _with_computed_sizes(call)]
        if is_first:
            found += [_case(each, opset) for each in _variations(call, definition_of(schema))]
            found += _cases_of_shared_constants(call, opset)
        elif seed in written and _works_on_sizes(call):
            found.append(_case(_changed(call, _make_constant), opset))
        if is_first and schema and (schema.has_function or schema.has_context_dependent_function):
            # A runtime without a kernel inlines a body, which depends on the model's opset.
            found += [_case(call, later) for later in opsets[1:]]
        is_first = False
        yield from filter(None, found)


def _cases_of_pattern(call: Call) -> Iterator[Case]:
    """In each opset that changes one of its nodes, as an exporter writes it.

    And again with dynamic sizes, no names and no defaults, which optimisers match differently.
    """
    seen = set()
    for opset in _PATTERN_OPSETS:
        case = _case(call, opset, is_pattern=True, spelled_out=True)
        if case and (versions := tuple(node.version for node in case.nodes)) not in seen:
            seen.add(versions)
            yield case
            yield from filter(
                None, [_case(call, opset, is_pattern=True, dynamic=True, named=False)]
            )


def _unnamed_cases(call: Call) -> Iterator[Case]:
    """A fault that needs two nodes without names is recorded on the second of them."""
    for opset in _PATTERN_OPSETS:
        if case := _case(call, opset, is_pattern=True, named=False):
            subject = next(node for node in case.nodes if NAME in node.settings.details)
            named = {NAME: subject.settings.details[NAME]}
            settings = NodeSettings(subject.settings.required, named)
            yield replace(case, subject=subject._replace(settings=settings))


def _cases_of_shared_constants(call: Call, opset: int) -> Iterator[Case]:
    """Exporters store equal constants once. Any operator reads them, or an Identity does."""
    if call.domain:
        return
    forms = [(_case(call, opset, is_pattern=True, sharing=True), {SHARED_CONSTANT: SHARED})]
    copies = [op("Identity", each) if _is_weights(each) else each for each in call.inputs]
    if any(map(_is_weights, call.inputs)):
        copied = _case(replace(call, inputs=tuple(copies)), opset, is_pattern=True)
        forms.append((copied, {f"{SOURCE} Identity": Setting.literal("present")}))
    for case, details in forms:
        if case:
            settings = NodeSettings(case.subject.settings.required, details)
            yield replace(case, subject=case.subject._replace(settings=settings))


def _is_weights(argument: object) -> bool:
    return (
        isinstance(argument, CaseTensor)
        and argument.is_constant
        and argument.value.dtype.kind == "f"
    )


def _case(call: Call, opset: int, **options: bool) -> Case | None:
    """None if the opset cannot express it."""
    try:
        case = build(call, opset, **options)
        settings = case.subject.settings
        if case.is_pattern:
            return case
        details = alone(case.subject).settings.details
        if OPEN in details.values():  # the model leaves them open, but the inputs decide them
            known = build(call, opset, all_constant=True).subject.settings.details
            decided = ((k, known.get(k) if v == OPEN else v) for k, v in details.items())
            details = {name: value for name, value in decided if value}
    except NotInOpset:
        return None
    subject = case.subject._replace(settings=NodeSettings(settings.required, details))
    return replace(case, subject=subject, nodes=[subject])


def _changed(
    call: Call, change: Callable[[CaseTensor], CaseTensor], at: Iterable[int] | None = None
) -> Call:
    positions = range(len(call.inputs)) if at is None else set(at)
    inputs = (
        change(each) if position in positions and isinstance(each, CaseTensor) else each
        for position, each in enumerate(call.inputs)
    )
    return replace(call, inputs=tuple(inputs))


def _make_constant(tensor: CaseTensor) -> CaseTensor:
    return replace(tensor, is_constant=True)


def _make_computed(tensor: CaseTensor) -> CaseTensor:
    return replace(tensor, is_constant=False)


def _is_sizes(argument: object) -> bool:
    return (
        isinstance(argument, CaseTensor)
        and argument.value.dtype == np.int64
        and argument.value.ndim < 2
    )


def _works_on_sizes(call: Call) -> bool:
    return bool(call.inputs) and _is_sizes(call.inputs[-1 if call.op == "Where" else 0])


def _with_computed_sizes(call: Call) -> Iterator[Call]:
    yield call
    if call.op in _COMPUTED_SIZES:
        sizes = [position for position, each in enumerate(call.inputs) if _is_sizes(each)]
        yield _changed(call, _make_computed, sizes[: _COMPUTED_SIZES[call.op]])


def _variations(call: Call, definition: Definition) -> Iterator[Call]:
    yield _changed(call, _make_constant)
    yield _changed(call, _make_computed)
    for position in range(len(call.inputs)):
        yield _changed(call, lambda t: replace(t, is_constant=not t.is_constant), [position])
    yield from _other_types(call, definition)
    yield replace(call, named=dict(definition.defaults) | call.named)
    for name, default in definition.defaults:
        if name in _NOT_VARIED or name.endswith("axis"):
            continue
        if isinstance(default, float):
            values = _FLOAT_VALUES[:1] if name in ("epsilon", "momentum") else _FLOAT_VALUES
            yield from (call.but(**{name: value}) for value in values)
        elif default in (0, 1):
            yield call.but(**{name: 1 - call.named.get(name, default)})


def _other_types(call: Call, definition: Definition) -> Iterator[Call]:
    """Every combination if there are few. Otherwise one parameter at a time, and all together."""
    positions: dict[str, list[int]] = defaultdict(list)
    allowed: dict[str, list[str]] = {}
    for position, argument in enumerate(call.inputs):
        formal = definition.input(position)
        if (
            isinstance(argument, CaseTensor)
            and argument.value.dtype.kind != "O"
            and argument.value.size
        ):
            positions[formal.type_parameter].append(position)
            types = [dtype for name, dtype in _TYPES.items() if f"tensor({name})" in formal.types]
            allowed[formal.type_parameter] = types
    allowed = {parameter: types for parameter, types in allowed.items() if len(types) > 1}
    choices: list[dict[str, str]]
    if np.prod([len(types) for types in allowed.values()]) <= _MOST_COMBINATIONS:
        choices = [dict(zip(allowed, each, strict=True)) for each in product(*allowed.values())]
    else:
        choices = [{parameter: dtype} for parameter in allowed for dtype in allowed[parameter]]
        choices += [{p: dtype for p in allowed if dtype in allowed[p]} for dtype in _TYPES.values()]
    for choice in choices:
        changed = call
        for parameter, dtype in choice.items():
            changed = _changed(changed, _converter(dtype), positions[parameter])
        yield changed


def _converter(dtype: str) -> Callable[[CaseTensor], CaseTensor]:
    return lambda tensor: tensor if tensor.value.dtype == dtype else tensor.astype(dtype)
