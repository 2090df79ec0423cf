"""Migrator against pyrmute: the same nodes through the same five changes."""

import random
from collections.abc import Iterator
from dataclasses import replace

from pydantic import BaseModel
from pyrmute import ModelManager

from benchmarks.measure import Row, Settings, at_most, expect, interleave, medians
from opledger import Migrator

NODES = 100_000
OPERATORS = """
ops:
  - op: norm
    signature:
      attrs:
        - {name: axis, default: -1}
        - {name: epsilon, default: 1e-5}
        - {name: mode, default: rms}
        - {name: momentum, default: 0.99}
    version:
      - checkpoint: The first release.
        action:
          - {add_attr: eps, default: 1e-5}
          - {add_attr: mode, default: l2}
          - {add_attr: momentum, default: 0.9}
          - {add_attr: legacy, default: false}
      - {checkpoint: Add., action: [{add_attr: axis, default: -1}]}
      - {checkpoint: Rename., action: [{rename_attr: eps, to: epsilon}]}
      - {checkpoint: Map., action: [{modify_attr: mode, default: rms}]}
      - {checkpoint: New default., action: [{modify_attr: momentum, default: 0.99}]}
      - {checkpoint: Delete., action: [{delete_attr: legacy}]}
rules:
  - name: modes
    ops: {default: norm}
    version: 4
    effect: same
    summary: The modes have new names.
    up: [{do: map_attr, name: mode, values: [[l2, rms], [l1, mean]]}]
"""
CONDITION = """
  - {name: large, ops: {default: norm}, version: 5, effect: differs, summary: It is clamped.,
     when: [{attr: epsilon, gt: 1}]}
"""
MODES = {"l2": "rms", "l1": "mean"}


def add_axis(attrs):
    return {**attrs, "axis": -1}


def rename_eps(attrs):
    attrs = dict(attrs)
    attrs["epsilon"] = attrs.pop("eps")
    return attrs


def map_mode(attrs):
    return {**attrs, "mode": MODES[attrs.get("mode", "l2")]}


def pin_momentum(attrs):
    return {"momentum": 0.9, **attrs}


def check_and_pin_momentum(attrs):
    if attrs["epsilon"] > 1:
        raise ValueError("it is clamped")
    return {"momentum": 0.9, **attrs}


def drop_legacy(attrs):
    attrs = dict(attrs)
    if attrs.pop("legacy", False):
        raise ValueError("legacy is set")
    return attrs


def measure(settings: Settings) -> Iterator[Row]:
    settings, nodes = replace(settings, cpu_time=True), _nodes()
    yield _compare(settings, nodes, "by checkpoints and a rule")
    yield _compare(settings, nodes, "with a Python function for one step", with_function=True)
    yield _compare(settings, nodes, "with a condition on a unique value", with_condition=True)


def _nodes() -> list[dict]:
    pick = random.Random(0)
    optional = {"mode": list(MODES), "momentum": [0.9, 0.5], "legacy": [False]}
    return [
        {
            "op": "norm",
            "name": f"norm_{number}",
            "attrs": {
                "eps": pick.random(),
                "size": pick.randrange(4096),
                **{name: pick.choice(of) for name, of in optional.items() if pick.random() < 0.7},
            },
        }
        for number in range(NODES)
    ]


def _compare(
    settings: Settings,
    nodes: list[dict],
    title: str,
    with_function: bool = False,
    with_condition: bool = False,
) -> Row:
    path = settings.folder / "ops.yaml"
    path.write_text(OPERATORS + CONDITION * with_condition, encoding="utf-8")
    pin = check_and_pin_momentum if with_condition else pin_momentum
    manager = _manager([add_axis, rename_eps, map_mode, pin, drop_legacy])
    migrators = [Migrator.load(path) for _ in range(settings.rounds)]
    for migrator in migrators if with_function else ():
        migrator.upgrade("norm", 4)(map_mode)
    results = {}

    def ours(migrator: Migrator) -> None:
        results["ours"] = migrator.migrate(nodes, saved={"norm": 1})

    def theirs(_: Migrator) -> None:
        moved = manager.migrate_batch_data((n["attrs"] for n in nodes), "norm", "1.0.0", "6.0.0")
        results["theirs"] = [{**n, "attrs": new} for n, new in zip(nodes, moved, strict=True)]

    seconds = medians(interleave(settings, {"ours": ours, "theirs": theirs}, migrators))
    expect(results["ours"] == results["theirs"], True, "whether both give the same nodes")
    shown = f"{seconds['ours']:.2f} s", f"{seconds['theirs']:.2f} s (pyrmute)"
    ratio = seconds["ours"] / seconds["theirs"]
    return at_most(f"{NODES:,} nodes, {title}", *shown, ratio, 3, "time")


def _manager(steps: list) -> ModelManager:
    manager = ModelManager()
    for version in range(1, len(steps) + 2):
        manager.model("norm", f"{version}.0.0")(type(f"Norm{version}", (BaseModel,), {}))
    for version, step in enumerate(steps, 1):
        manager.migration("norm", f"{version}.0.0", f"{version + 1}.0.0")(step)
    return manager
