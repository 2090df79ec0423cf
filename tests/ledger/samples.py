"""Small releases of a made-up framework."""

from opledger import Attribute, Checkpoint, OpVersionDesc, Port, Signature, Snapshot, Value


def attr(name, type, *default, **flags):
    return Attribute(
        name=name, type=type, default=Value.of(*default, type) if default else None, **flags
    )


def signature(op, *attrs, dialect="program"):
    return Signature(op=op, dialect=dialect, inputs=(Port(name="X"),), attrs=attrs)


def snapshot(histories=None, *signatures):
    by_dialect = {}
    for item in signatures:
        by_dialect.setdefault(item.dialect, {})[item.op] = item
    return Snapshot(
        histories={
            op: [Checkpoint(n, note, tuple(desc)) for n, (note, desc) in enumerate(steps, 1)]
            for op, steps in (histories or {}).items()
        },
        signatures=by_dialect,
        evidence="runtime",
    )


CEIL = OpVersionDesc().new_attr("ceil", "Round the size up.", False)
CEIL_ATTR = attr("ceil", "bool", False)

RELEASES = {
    "acme@1.9": snapshot(
        {"crop": [("Take offsets.", OpVersionDesc().new_input("Offsets"))]},
        signature("pool", attr("strides", "int32[]", [1])),
        signature("crop"),
        signature("old"),
    ),
    "acme@1.10": snapshot(
        {
            "pool": [("Add ceil.", CEIL)],
            "crop": [("Take a box.", OpVersionDesc().new_input("Box"))],
        },
        signature("pool", attr("strides", "int32[]", [1]), CEIL_ATTR),
        signature("crop"),
    ),
    "acme@2.0": snapshot(
        {"pool": [("Allow rounding up.", CEIL)]},
        signature(
            "pool",
            attr("strides", "int64[]", [1]),
            CEIL_ATTR,
            attr("gpu", "bool", True, extra=True),
        ),
        signature("crop"),
        signature("pool", attr("ceil", "bool"), dialect="ir"),
    ),
}


def load(ledger, refs=RELEASES):
    for ref in refs:
        ledger.import_release(ref, RELEASES[ref])
    return ledger
