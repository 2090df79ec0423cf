"""Runs in MindSpore's environment: answers each JSON request on standard input with one line."""

import json
import os
import sys
from pathlib import Path

ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # MindSpore prints

import mindspore as ms  # noqa: E402
import numpy as np  # noqa: E402
from mindspore.parallel._tensor import _load_tensor  # noqa: E402
from mindspore.train import node_strategy_pb2  # noqa: E402


def lists(messages):
    return [list(message.dim) for message in messages]


def layouts(path):
    return {
        name: {
            "dev_matrix": lists(layout.dev_matrix),
            "tensor_map": lists(layout.tensor_map),
            "param_split_shape": lists(layout.param_split_shape),
            "indices_offset": lists(layout.indices_offset),
            "numbers": [layout.field, layout.opt_weight_shard_step, layout.opt_weight_shard_size],
        }
        for name, layout in ms.parallel.build_searched_strategy(path).items()
    }


def operators(path):
    message = node_strategy_pb2.ParallelStrategyMap.FromString(Path(path).read_bytes())
    items = [(item.node_name, item.parallel_strategys) for item in message.parallel_strategy_item]
    found = [[name, lists(each.parallel_strategy), each.stage] for name, each in items]
    return message.current_stage, found


def groups(path):
    message = node_strategy_pb2.ParallelGroupMap.FromString(Path(path).read_bytes())
    found = {i.group_name: list(i.parallel_group_ranks.dim) for i in message.parallel_group_item}
    return found, ms.parallel.restore_group_info_list(path)


def merge(folder, output):
    ms.parallel.merge_pipeline_strategys(folder, output)


def rank_lists(source, target, ranks):
    return [sorted(map(int, ms.parallel.rank_list_for_transform(r, source, target))) for r in ranks]


def transform(source, target, shards, folder):
    for rank, values in shards.items():
        Path(folder, "from", f"rank_{rank}").mkdir(parents=True)
        tensors = [{"name": n, "data": ms.Tensor(np.float32(v))} for n, v in values.items()]
        ms.save_checkpoint(tensors, f"{folder}/from/rank_{rank}/w.ckpt")
    ms.parallel.transform_checkpoints(f"{folder}/from", f"{folder}/to", "w", source, target)
    return {
        path.parent.name.removeprefix("rank_"): {
            name: value.asnumpy().tolist() for name, value in ms.load_checkpoint(str(path)).items()
        }
        for path in Path(folder, "to").glob("*/*.ckpt")
    }


def slice_for_rank(values, dev_matrix, tensor_map, rank):
    """What a running network loads, before optimizer sharding."""
    return _load_tensor(ms.Tensor(values), dev_matrix, tensor_map, rank_id=rank).tolist()


def join(path, name, shards):
    parts = [ms.Parameter(ms.Tensor(np.float32(shard)), name) for shard in shards]
    strategy = ms.parallel.build_searched_strategy(path)
    return ms.merge_sliced_parameter(parts, strategy).asnumpy().tolist()


def beside_opledger(folders, path):
    """Our schema and MindSpore's own, in one process."""
    sys.path.extend(folders)
    from opledger.frameworks.mindspore import load

    return sorted(load(path).layouts), sorted(layouts(path))


for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        answer = {"value": globals()[name](*arguments)}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), file=ANSWERS, flush=True)
