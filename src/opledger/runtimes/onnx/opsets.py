"""The installed onnx package's schemas, as one release for each opset of the default domain.

Only facts are taken. Every note is composed here, from the difference between two signatures.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import onnx
from onnx import defs, helper

from opledger.domain.base import Provenance
from opledger.domain.changes import BUGFIX, EFFECTS, Change, ChangeKind, Checkpoint
from opledger.domain.compare import SignatureChange, compare_signatures
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.snapshots import Snapshot
from opledger.domain.values import UNKNOWN, Value
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, REGISTRY, dialect_of, opset_name
from opledger.frameworks.onnx.formats.protos import ATTRIBUTE_TYPES, plain

_KINDS: dict[tuple[str, str], ChangeKind] = {
    effect: kind  # type: ignore[misc]
    for kind, effect in EFFECTS.items()
}
_ARITY = defs.OpSchema.FormalParameterOption
_PREVIEW = "ai.onnx.preview"
_FIRST_OPSET_WITH_PREVIEW = 26
"""onnx's table of releases omits this domain. Its first operator is defined in terms of 26."""


def snapshots() -> dict[str, Snapshot]:
    """The snapshots by ref, from `onnx@1` to the newest opset of the installed package."""
    provenance = Provenance(source=f"onnx {onnx.__version__}")
    revisions: dict[tuple[str, str], list[Signature]] = defaultdict(list)
    schemas = defs.get_all_schemas_with_history()
    for schema in sorted(schemas, key=lambda s: (s.domain, s.name, s.since_version)):
        revisions[dialect_of(schema.domain), schema.name].append(_signature(schema, provenance))
    steps = {key: list(_checkpoints(signatures)) for key, signatures in revisions.items()}

    releases = {}
    for opset in range(1, defs.onnx_opset_version() + 1):
        ir_version, domains = _shipped_with(opset, {dialect for dialect, _ in revisions})
        histories, signatures = {}, {name: dict[str, Signature]() for name in domains}
        for (dialect, op), known in revisions.items():
            if count := sum(since(signature) <= domains.get(dialect, 0) for signature in known):
                signatures[dialect][op] = known[count - 1]
                histories[op] = steps[dialect, op][: count - 1]
        facts = {"ir_version": ir_version, "domains": domains}
        releases[f"{REGISTRY}@{opset}"] = Snapshot(
            histories, signatures, evidence="runtime", facts=facts, provenance=provenance
        )
    return releases


def since(signature: Signature) -> int:
    return int(signature.traits["since_opset"])


def _shipped_with(opset: int, dialects: set[str]) -> tuple[int, dict[str, int]]:
    """The IR version, and each domain's opset, of the first onnx release to have this opset."""
    row = next((row for row in helper.VERSION_TABLE if row[2] >= opset), helper.VERSION_TABLE[-1])
    domains = {DEFAULT_DOMAIN: opset}
    domains.update(zip(("ai.onnx.ml", "ai.onnx.preview.training"), row[3:], strict=False))
    if _PREVIEW in dialects and opset >= _FIRST_OPSET_WITH_PREVIEW:
        domains[_PREVIEW] = 1
    return row[1], domains


def _signature(schema: defs.OpSchema, provenance: Provenance) -> Signature:
    traits: dict[str, bool | int | str] = {"since_opset": schema.since_version}
    if schema.deprecated:
        traits["deprecated"] = True
    return Signature(
        op=schema.name,
        dialect=dialect_of(schema.domain),
        inputs=tuple(_port(schema, parameter) for parameter in schema.inputs),
        outputs=tuple(_port(schema, parameter) for parameter in schema.outputs),
        attrs=tuple(_attribute(schema.attributes[name]) for name in sorted(schema.attributes)),
        traits=traits,
        provenance=provenance,
    )


def _port(schema: defs.OpSchema, parameter: defs.OpSchema.FormalParameter) -> Port:
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    types = allowed.get(parameter.type_str, [parameter.type_str])
    return Port(
        name=parameter.name,
        optional=parameter.option == _ARITY.Optional,
        variadic=parameter.option == _ARITY.Variadic,
        types=tuple(sorted(set(types))),
    )


def _attribute(attribute: defs.OpSchema.Attribute) -> Attribute:
    kind: Any = attribute.type
    type = ATTRIBUTE_TYPES.get(kind.value) or str(kind.name).lower()
    default = None
    if attribute.default_value.type:
        value = plain(attribute.default_value)
        default = UNKNOWN if value is UNKNOWN else Value.of(value, type)
    optional = default is None and not attribute.required
    return Attribute(name=attribute.name, type=type, default=default, optional=optional)


def _checkpoints(revisions: Sequence[Signature]) -> Iterator[Checkpoint]:
    for version, (old, new) in enumerate(pairwise(revisions), start=1):
        differences = compare_signatures(old, new)
        changes = [_change(difference) for difference in differences]
        phrases = list(dict.fromkeys(map(_phrase, differences)))
        if old.traits.get("deprecated") != new.traits.get("deprecated"):
            phrases.append("is deprecated" if new.traits.get("deprecated") else "is restored")
        if not changes:
            phrases = phrases or ["is redefined with the same signature"]
            changes = [Change(BUGFIX, remark="No attribute, input or output changes.")]
        opset = opset_name(new.dialect, since(new))
        note = f"O{opset[1:]}" if new.dialect == DEFAULT_DOMAIN else opset
        note += f" (was {since(old)}): {'; '.join(phrases)}."
        yield Checkpoint(version, note, tuple(changes), new.provenance)


def _change(difference: SignatureChange) -> Change:
    after = difference.after
    default = after.default if isinstance(after, Attribute) else None
    remark = str(difference).partition(": ")[2]
    return Change(_KINDS[difference.action, difference.slot], difference.name, remark, default)


def _phrase(difference: SignatureChange) -> str:
    before, after = difference.before, difference.after
    if isinstance(before, Port) and isinstance(after, Port) and str(before) == str(after):
        return "allows more types" if set(before.types) < set(after.types) else "drops some types"
    verb = {"added": "adds", "removed": "removes", "modified": "changes"}[difference.action]
    return f"{verb} {difference.slot} {difference.name}"
