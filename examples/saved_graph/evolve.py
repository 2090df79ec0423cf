"""Saves a graph in release 1.0 of a library, loads it in 2.0, and exports it for 1.0 again.

Run it with: python examples/saved_graph/evolve.py
"""

import json
import math
from pathlib import Path

from opledger import MigrationRefused, Migrator

HERE = Path(__file__).parent
SIGNAL = [0.5, -2.0, 3.0]


def rms_norm(xs, epsilon):
    scale = math.sqrt(sum(x * x for x in xs) / len(xs) + epsilon)
    return [x / scale for x in xs]


def clip(xs, is_soft):
    return [math.tanh(x) if is_soft else max(-1.0, min(1.0, x)) for x in xs]


KERNELS_1 = {
    "norm": lambda xs, eps=1e-5: rms_norm(xs, eps),
    "clip": lambda xs, soft=False: clip(xs, soft),
    "gain": lambda xs, factor, bias=0.0: [(x + bias) * factor for x in xs],
}
KERNELS_2 = {
    "rms_norm": lambda xs, epsilon=1e-5: rms_norm(xs, epsilon),
    "clip": lambda xs, curve="hard": clip(xs, curve == "tanh"),
    "gain": lambda xs, factor, bias=0.0: [x * factor + bias for x in xs],
}


def run(nodes, kernels):
    xs = SIGNAL
    for node in nodes:
        xs = kernels[node["op"]](xs, **node["attrs"])
    return xs


def show(title, nodes, kernels, expected):
    assert all(map(math.isclose, run(nodes, kernels), expected))
    print(f"{title} computes the same:", *nodes, sep="\n  ")


# Release 1.0 saves a graph, with the stamp beside it.
graph = [
    {"name": "level", "op": "norm", "attrs": {"eps": 0.001}},
    {"name": "boost", "op": "gain", "attrs": {"factor": 2.0, "bias": 0.25}},
    {"name": "limit", "op": "clip", "attrs": {"soft": True}},
]
file = json.dumps({"stamp": Migrator.load(HERE / "ops-1.0.yaml").version_map(), "nodes": graph})
expected = run(graph, KERNELS_1)

# Release 2.0 needs no code for the renames or the changed value. No rule can say the fix.
migrator = Migrator.load(HERE / "ops-2.0.yaml")
print("Still to write:", *migrator.missing_migrations(), sep="\n  ")


@migrator.upgrade("gain", 2)
def scale_the_bias(attrs):
    return {**attrs, "bias": attrs["bias"] * attrs["factor"]}


@migrator.downgrade("gain", 2)
def unscale_the_bias(attrs):
    if attrs["bias"] == 0:
        return attrs
    if attrs["factor"] == 0:
        raise MigrationRefused("release 1.0 cannot add a bias to a muted signal")
    return {**attrs, "bias": attrs["bias"] / attrs["factor"]}


assert not migrator.missing_migrations()

saved = json.loads(file)
loaded = migrator.migrate(saved["nodes"], saved=saved["stamp"])
show("Loaded in 2.0, it", loaded, KERNELS_2, expected)

exported = migrator.migrate(loaded, saved=migrator.version_map(), to=saved["stamp"])
show("Exported for 1.0, it", exported, KERNELS_1, expected)

muted = [{"name": "mute", "op": "gain", "attrs": {"factor": 0.0, "bias": 1.0}}]
try:
    migrator.migrate(muted, saved=migrator.version_map(), to=saved["stamp"])
except MigrationRefused as refusal:
    print("Refused:", *refusal.blockers, sep="\n  ")
