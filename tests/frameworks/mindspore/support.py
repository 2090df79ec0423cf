"""Small runs, and a way to cut arrays that shares no code with the planner."""

from math import lcm, prod

import numpy as np
from hypothesis import strategies as st

from opledger.frameworks.mindspore import Layout, Operator, Strategy


def mlp(data, model, *, stages=1, optimizer=0, shapes=False):
    """Two layers, each split by column and then by row."""
    layouts, operators = {}, []
    for layer in range(2):
        stage = layer % stages
        prefix = f"{stage}-" if stages > 1 else ""
        for name, tensor_map, shape in (
            ("up", [-1, 0], (48, 96)),
            ("bias", [0], (96,)),
            ("down", [0, -1], (96, 48)),
        ):
            layouts[f"{prefix}layer{layer}.{name}"] = Layout(
                [data, model],
                tensor_map,
                opt_weight_shard_step=model if optimizer else 0,
                opt_weight_shard_size=optimizer,
                tensor_shape=shape if shapes else None,
            )
        operators.append(Operator(f"layer{layer}/MatMul", [[data, 1], [1, model]], stage))
    return Strategy(layouts, operators)


def one(*args, **fields):
    return Strategy({"w": Layout(*args, **fields)})


def cut(array, layout):
    """Each rank's shard, within one stage."""
    matrix = layout.dev_matrix
    mapped = [[len(matrix) - 1 - a for a in np.atleast_1d(e) if a >= 0] for e in layout.tensor_map]
    replicas = {}
    for rank, place in enumerate(np.ndindex(*matrix)):
        key = tuple(tuple(place[axis] for axis in axes) for axes in mapped)
        replicas.setdefault(key, []).append(rank)
    shards = {}
    for key, ranks in replicas.items():
        shard = array
        for dimension, (axes, places) in enumerate(zip(mapped, key, strict=True)):
            for axis, place in zip(axes, places, strict=True):
                manual = dimension == 0 and layout.param_split_shape
                parts = np.cumsum(layout.param_split_shape)[:-1] if manual else matrix[axis]
                shard = np.split(shard, parts, dimension)[place]
        size = layout.opt_weight_shard_size if layout.opt_weight_shard_step else 0
        size = len(ranks) if size == -1 else size
        for at, rank in enumerate(ranks):
            shards[rank] = np.split(shard, size)[at % size] if size else shard
    return shards


def staged(strategy):
    """(stage, own name, layout) of every item."""
    for key, layout in strategy.layouts.items():
        stage, name = key.split("-", 1) if strategy.merged else (0, key)
        yield int(stage), name, layout


def cut_run(arrays, strategy):
    """{global rank: {parameter: shard}}"""
    ranks = {}
    for stage, name, layout in staged(strategy):
        for rank, shard in cut(arrays[name], layout).items():
            ranks.setdefault(stage * prod(layout.dev_matrix) + rank, {})[name] = shard
    return ranks


def arrays_for(*strategies):
    """Arrays of distinct numbers, in shapes that all of these strategies can cut."""
    shapes = {}
    for _, name, layout in (item for strategy in strategies for item in staged(strategy)):
        matrix = layout.dev_matrix[::-1]
        ways = [prod(matrix[a] for a in np.atleast_1d(e) if a >= 0) for e in layout.tensor_map]
        if layout.opt_weight_shard_size:
            ways[0] *= prod(matrix) // prod(ways)
        shapes[name] = list(map(lcm, shapes.get(name, [2] * len(ways)), ways))
    return {
        name: np.arange(prod(shape)).reshape(shape) + 1000 * at
        for at, (name, shape) in enumerate(shapes.items())
    }


def follow(plan, rank, shards, arrays):
    """One destination rank's shards, from only the files that the plan says it needs."""
    files = {source: shards[source] for source in plan.sources(rank)}
    result = {}
    for transfer in plan.transfers(rank):
        for name in transfer.parameters:
            shape = arrays[name].shape
            new, writes = np.zeros((2, *transfer.shard_shape(shape)), dtype=int)
            new, writes = np.array(new), np.array(writes)
            for source_rank, source, target in transfer.slices(shape):
                part = np.asarray(files[source_rank][name])[source]
                assert np.shape(part) == np.shape(new[target])
                new[target] = part
                writes[target] += 1
            assert (writes == 1).all()
            result[name] = new
    return result


def same_shards(left, right):
    return left.keys() == right.keys() and all(np.array_equal(left[n], right[n]) for n in left)


@st.composite
def layouts(draw, devices, dimensions):
    matrix, rest = [], devices
    for _ in range(draw(st.integers(0, 3))):
        matrix.append(draw(st.sampled_from([n for n in range(1, rest + 1) if rest % n == 0])))
        rest //= matrix[-1]
    matrix = draw(st.permutations([*matrix, rest]))
    entries, free = [[] for _ in range(dimensions)], []
    for axis in draw(st.permutations(range(len(matrix)))):
        draw(st.sampled_from([*entries, free])).append(axis)
    replicated = sorted(axis for axis in free if matrix[-1 - axis] > 1)
    step = size = 0
    if replicated and dimensions:
        replicas = prod(matrix[-1 - axis] for axis in replicated)
        size = draw(st.sampled_from([-1, 0, *(n for n in range(2, 25) if replicas % n == 0)]))
        step = prod(matrix[::-1][: replicated[0]]) if size else 0
    tensor_map = [entry or -1 for entry in entries]
    return Layout(matrix, tensor_map, opt_weight_shard_step=step, opt_weight_shard_size=size)


@st.composite
def runs(draw, dimensions=(2, 1, 3), devices=(8, 6, 12, 4, 3, 2, 1)):
    """A parameter for each item of `dimensions`. The first may be shared between stages."""
    count, stages = draw(st.sampled_from(devices)), draw(st.integers(1, len(dimensions)))
    homes = draw(st.permutations([at % stages for at in range(len(dimensions))]))
    places = {*enumerate(homes), (0, draw(st.integers(0, stages - 1)))}
    return Strategy(
        {
            f"{stage}-p{at}" if stages > 1 else f"p{at}": draw(layouts(count, dimensions[at]))
            for at, stage in sorted(places)
        }
    )
