"""Real MindSpore reads what we write, and agrees with what we read and plan."""

import json
import subprocess
import sysconfig
from dataclasses import replace
from itertools import count, permutations, product
from math import prod
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings

import opledger
from opledger.frameworks.mindspore import Groups, Layout, Strategy, diff, load, plan, save
from tests.frameworks.mindspore.support import (
    arrays_for,
    cut_run,
    follow,
    mlp,
    one,
    runs,
    same_shards,
)
from tools import envs
from tools.results import Table

CORPUS = Path(__file__).parents[3] / "shared" / "mindspore"
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason="../shared is not here")
pytestmark = pytest.mark.filterwarnings("ignore::opledger.domain.errors.OpledgerWarning")
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

POWERS_OF_TWO = runs(dimensions=(2, 1), devices=(8, 4, 2))
RUNS = {
    "dp8": mlp(8, 1),
    "dp2mp4": mlp(2, 4),
    "dp2mp2": mlp(2, 2),
    "optimizer-all": mlp(4, 2, optimizer=-1),
    "optimizer-2": mlp(4, 2, optimizer=2),
    "pipeline": mlp(2, 2, stages=2),
    "multi-axis": Strategy(
        {
            **mlp(2, 4).layouts,
            "layer0.up": Layout([2, 2, 2], [1, [0, 2]]),
            "layer0.bias": Layout([2, 2, 2], [[0, 1]]),
        },
        mlp(2, 4).operators,
    ),
}
AGREEMENT = Table(
    name="strategies",
    title="MindSpore strategies",
    command="make conformance ONLY=conformance/mindspore",
    inputs="seen",
    columns=("comparison", "cases", "agree"),
    method="""
    The peers are `build_searched_strategy` and `transform_checkpoints` of MindSpore 2.10.0 on CPU,
    where it cannot compile a strategy, so its C++ loader and writer are not covered. The layout
    that differs has `dev_matrix [2, 2, 2]` and `tensor_map [0, 1]`, with the optimizer sharded over
    the leftmost axis. There `transform_checkpoints` ignores the order of `tensor_map`, and
    disagrees with the slices that MindSpore loads into a network. Plans follow the latter.

    The tests also require the same weights on every rank for pairs of small runs and for two public
    pipeline runs, and for 6 to 8 devices, which MindSpore can do only by way of one device. A
    plan's source ranks are a subset of `rank_list_for_transform`'s, which gathers whole groups.
    """,
)


class MindSporeError(Exception):
    pass


def plain(value):
    return str(value) if isinstance(value, Path) else value.tolist()


@pytest.fixture(scope="module")
def mindspore(tmp_path_factory):
    """Calls a function of oracle.py."""
    with subprocess.Popen(
        [envs.python_of("mindspore"), Path(__file__).with_name("oracle.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=tmp_path_factory.mktemp("mindspore"),
        env={**envs.environment(), "GLOG_v": "4"},
        text=True,
    ) as process:

        def call(*request):
            print(json.dumps(request, default=plain), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if "error" in answer:
                raise MindSporeError(answer["error"])
            return answer["value"]

        yield call


@pytest.fixture
def saved(tmp_path):
    numbers = count()

    def saved(content, suffix=".ckpt"):
        save(content, path := tmp_path / f"{next(numbers)}{suffix}")
        return path

    return saved


def as_mindspore_has_it(layout):
    maps = [np.atleast_1d(entry).tolist() for entry in layout.tensor_map]
    if all(len(entry) == 1 for entry in maps):
        maps = [list(layout.tensor_map)]
    elif len(maps) == 1:
        maps.append([])
    optimizer = [layout.opt_weight_shard_step or 0, layout.opt_weight_shard_size or 0]
    return {
        "dev_matrix": [list(layout.dev_matrix)],
        "tensor_map": maps,
        "param_split_shape": [list(layout.param_split_shape)],
        "indices_offset": [list(layout.indices_offset)],
        "numbers": [layout.field, *optimizer],
    }


def assert_read_alike(mindspore, path):
    ours = load(path)
    layouts = {name: as_mindspore_has_it(layout) for name, layout in ours.layouts.items()}
    assert mindspore("layouts", path) == layouts
    if path.suffix != ".json":
        operators = [[op.name, list(map(list, op.inputs)), op.stage] for op in ours.operators]
        assert mindspore("operators", path) == [ours.saves, operators]


def compare_weights(mindspore, old, new):
    """Whether transform_checkpoints writes, for every rank, what our plan assembles."""
    source, target = load(old), load(new)
    arrays = arrays_for(source, target)
    shards, made = cut_run(arrays, source), plan(source, target)
    theirs = mindspore("transform", old, new, shards, new.with_suffix(".weights"))
    assert len(theirs) == made.target_devices
    return all(
        same_shards(follow(made, int(rank), shards, arrays), written)
        for rank, written in theirs.items()
    )


def assert_within_rank_list(mindspore, old, new, ranks=None):
    """MindSpore gathers whole groups, so it may ask for more files than the slices need."""
    made = plan(load(old), load(new))
    ranks = ranks or list(range(made.target_devices))
    for rank, theirs in zip(ranks, mindspore("rank_lists", old, new, ranks), strict=True):
        assert set(made.sources(rank)) <= set(theirs)


@needs_corpus
def test_both_read_the_corpus_alike_and_again_once_we_have_converted_it(mindspore, saved):
    paths = [
        path
        for folder in ("public", "synthetic", "merged")
        for path in (CORPUS / folder).iterdir()
        if path.suffix in (".ckpt", ".json")
    ]
    for path in paths:
        assert_read_alike(mindspore, path)
        for suffix in (".ckpt", ".json"):
            assert_read_alike(mindspore, written := saved(replace(load(path)), suffix))
            assert not diff(load(path), load(written))
    AGREEMENT.update(("files, and our rewrites of each, read alike", len(paths), len(paths)))


@pytest.mark.parametrize("name", RUNS)
def test_mindspore_reads_what_we_build(mindspore, saved, name):
    assert_read_alike(mindspore, saved(RUNS[name]))


@pytest.mark.parametrize("restore", [[0, 4], None])
def test_mindspore_reads_our_groups(mindspore, saved, restore):
    groups = {"mp": [0, 1, 2, 3], "dp": [0, 4]}
    assert mindspore("groups", saved(Groups(groups, restore), ".pb")) == [groups, restore or []]


@needs_corpus
@pytest.mark.parametrize("name", ["group_info.pb", "group_info_no_restore_list.pb"])
def test_both_read_groups_alike(mindspore, name):
    ours = load(path := CORPUS / "synthetic" / name)
    groups = {name: list(ranks) for name, ranks in ours.groups.items()}
    assert mindspore("groups", path) == [groups, list(ours.restore_ranks or [])]


@pytest.mark.parametrize("suffix", [".ckpt", ".json"])
def test_mindspore_merges_our_stages_into_the_whole_run(mindspore, tmp_path, suffix):
    whole = mlp(2, 2, stages=2)
    (tmp_path / "stages").mkdir()
    for stage, operator in enumerate(whole.operators):
        own = {n[2:]: layout for n, layout in whole.layouts.items() if n[0] == str(stage)}
        save(Strategy(own, [operator]), tmp_path / "stages" / f"{stage}{suffix}")
    mindspore("merge", tmp_path / "stages", merged := tmp_path / f"merged{suffix}")
    assert not diff(load(merged), whole)


@pytest.mark.parametrize(("source", "target"), list(product(RUNS, repeat=2)))
def test_plans_agree_with_the_rank_list_and_transform_checkpoints(mindspore, saved, source, target):
    old, new = saved(RUNS[source]), saved(RUNS[target])
    assert compare_weights(mindspore, old, new)
    assert_within_rank_list(mindspore, old, new)


@settings(seeded, max_examples=60)
@given(source=POWERS_OF_TWO, target=POWERS_OF_TWO)
def test_random_plans_agree_with_mindspore(mindspore, saved, source, target):
    layouts = [*source.layouts.values(), *target.layouts.values()]
    assume(not any(map(transform_mistakes, layouts)))
    old, new = saved(source), saved(target)
    assert compare_weights(mindspore, old, new)
    assert_within_rank_list(mindspore, old, new)


def layouts_of_a_matrix_on_eight_devices():
    for matrix in ([8], [2, 4], [4, 2], [2, 2, 2]):
        axes = range(len(matrix))
        for used in (order for n in range(len(axes) + 1) for order in permutations(axes, n)):
            free = [axis for axis in axes if axis not in used]
            replicas = prod(matrix[-1 - axis] for axis in free)
            sizes = [0, *(n for n in (2, 4) if n < replicas), *([-1] if free else [])]
            for at, size in product(range(len(used) + 1), sizes):
                step = prod(matrix[::-1][: free[0]]) if size else 0
                yield Layout(matrix, [used[:at] or -1, used[at:] or -1], (), (), 0, step, size)


def transform_mistakes(layout):
    """With the optimizer sharded over the leftmost axis alone, 2.10 ignores tensor_map's order."""
    used = [axis for axis in layout.tensor_map if axis != -1]
    if not layout.opt_weight_shard_size or not all(isinstance(axis, int) for axis in used):
        return False
    sizes = layout.dev_matrix[::-1]
    free = [axis for axis, size in enumerate(sizes) if size > 1 and axis not in used]
    cutting = [axis for axis in used if sizes[axis] > 1]
    return free == [len(sizes) - 1] and cutting != sorted(cutting, reverse=True)


def test_every_layout_of_a_matrix_on_eight_devices(mindspore, saved):
    every, single = list(layouts_of_a_matrix_on_eight_devices()), saved(one([1], [-1, -1]))
    differing = [
        layout
        for layout in every
        if not compare_weights(mindspore, single, saved(Strategy({"w": layout})))
    ]
    agreeing = len(every) - len(differing)
    AGREEMENT.update(("layouts of a matrix on 8 devices, resharded alike", len(every), agreeing))
    assert differing == list(filter(transform_mistakes, every))
    # There, MindSpore contradicts itself: a running network loads the slices that we plan.
    array = np.arange(16).reshape(4, 4)
    for layout in differing:
        made = plan(load(single), Strategy({"w": layout}))
        for rank in range(8):
            loaded = mindspore("slice_for_rank", array, layout.dev_matrix, layout.tensor_map, rank)
            ours = follow(made, rank, {0: {"w": array}}, {"w": array})
            assert same_shards(ours, {"w": np.split(np.array(loaded), 2)[rank // 4]})


def test_six_to_eight_is_refused_by_mindspore_but_agrees_by_way_of_one_device(mindspore, saved):
    six, eight = mlp(2, 3), mlp(2, 4)
    old, new, single = saved(six), saved(eight), saved(mlp(1, 1))
    with pytest.raises(MindSporeError, match="Cannot transform device_num from 6 to 8"):
        mindspore("rank_lists", old, new, [0])
    arrays = arrays_for(six, eight)
    shards, made = cut_run(arrays, six), plan(six, eight)
    whole = mindspore("transform", old, single, shards, old.with_suffix(".weights"))
    theirs = mindspore("transform", single, new, whole, new.with_suffix(".weights"))
    for rank in range(8):
        assert same_shards(follow(made, rank, shards, arrays), theirs[str(rank)])


def test_manual_splits_agree_with_merge_sliced_parameter(mindspore, saved):
    manual, arrays = one([2, 2], [0, -1], [3, 5], [0, 3]), {"w": np.arange(32).reshape(8, 4)}
    shards = cut_run(arrays, manual)
    theirs = mindspore("join", saved(manual), "w", [shards[rank]["w"] for rank in range(4)])
    assert same_shards(follow(plan(manual, one([1], [-1, -1])), 0, shards, arrays), {"w": theirs})


@needs_corpus
@pytest.mark.parametrize("devices", [(4, 8), (8, 4)])
def test_public_pipeline_runs(mindspore, saved, devices):
    old, new = (saved(load(CORPUS / f"public/mindformers_strategy_{n}_npus.ckpt")) for n in devices)
    assert compare_weights(mindspore, old, new)
    assert_within_rank_list(mindspore, old, new)


@needs_corpus
def test_512_devices_to_8(mindspore, saved):
    pangu = load(old := CORPUS / "public/pangu_alpha_13B_cktp_strategy.ckpt")
    serving = {name: Layout([8], layout.tensor_map) for name, layout in pangu.layouts.items()}
    assert_within_rank_list(mindspore, old, saved(Strategy(serving)), ranks=[0, 3])


def test_our_schema_loads_in_one_process_with_mindspores(mindspore, saved):
    folders = [Path(opledger.__file__).parents[1], sysconfig.get_path("purelib")]
    ours, theirs = mindspore("beside_opledger", folders, saved(mlp(2, 4)))
    assert ours == theirs == sorted(mlp(2, 4).layouts)
