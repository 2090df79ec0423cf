"""Cases made from the signatures of ProgramDesc operators, and which operators the sweep is for."""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from opledger.domain.signatures import Signature
from opledger.domain.targets import Traits
from opledger.frameworks.paddle.release_settings import covered_as, is_plumbing
from opledger.sweep.paddle.cases import PaddleCase

_NOT_FOR_INFERENCE = {
    "gradients, optimisers and loss scaling": (
        r".*_grad(_.*)?|(merged_|fused_|sparse_|lars_|decayed_|[nr])?"
        r"(ada(delta|grad|m|max|mw)|momentum)|dgc_.*|asgd|sgd|dpsgd|ftrl|lamb|rmsprop|rprop|"
        r"proximal_gd|average_accumulates|check_finite_and_unscale|update_loss_scaling|"
        r"pow2_decay_with_linear_warmup|coalesce_tensor|.*_float_status|pylayer"
    ),
    "training targets, sampling and metrics": (
        r"nce|auc|chunk_eval|detection_map|precision_recall|positive_negative_pair|"
        r"generate_.*_labels|.*_target_assign|mine_hard_examples|class_center_sample|"
        r"shuffle_batch|tdm_sampler|pyramid_hash|seed"
    ),
    "communication": (
        r"c_.*|p_(send|recv).*|partial_(send|recv|allgather)|all_(gather|reduce|to_all)|alltoall|"
        r"broadcast|barrier|reduce|reduce_scatter|mp_allreduce_sum|(send|recv)(_v2|_barrier)?|"
        r"send_and_recv|fetch_barrier|global_(gather|scatter)|distributed_.*|(pull|push)_.*|"
        r".*listen_and_serv|fake_init|assign_pos|number_count|limit_by_capacity|"
        r"prune_gate_by_capacity|random_routing"
    ),
    "files, queues and Python callbacks": (
        r"(load|save)(_combine)?|read|read_file|decode_jpeg|create_.*_reader|(en|de)queue|"
        r"queue_generator|py_func|run_program"
    ),
    "sparse tensors and selected rows, which a Predictor cannot be fed": (
        r"sparse_.*|.*_s[pr]|.*selected_rows"
    ),
    "the executor's own bookkeeping": (
        r"fetch_v2|shadow_.*|memcpy.*|nop|depend|delete_var|get_places|share_(buffer|var)|"
        r"check_memory_continue|npu_identity|.*_check_model_nan_inf|accuracy_check|check_numerics|"
        r"onednn_to_paddle_layout|transfer_layout|cuda_graph|openvino_engine|copy_to"
    ),
}
_EXCLUDED = re.compile("|".join(_NOT_FOR_INFERENCE.values()))
_INDICES = re.compile(r"(?i)ind(ex|ices)|label|ids")
_GUESSES = (("m", "ties", "prob", "pos"), ("x", "y"), ("sq", "spd"), ("v",), ("il", "jl"))
_PLAIN_TYPES = ("bool", "int32", "int64", "float32", "float64")


def inference_operators(signatures: Mapping[str, Signature]) -> set[str]:
    """Those with a CPU kernel that an inference model can use, by the names of their coverage."""
    named = {
        covered_as(op, signature.dialect)
        for op, signature in signatures.items()
        if Traits.of(signature).cpu_kernel and not is_plumbing(op)
    }
    return {op for op in named if not _EXCLUDED.fullmatch(op)}


def guessed(signature: Signature) -> Iterator[PaddleCase]:
    """The operator on several plausible sets of inputs, most of which it will refuse."""
    outputs = " ".join(port.name + "*2" * port.variadic for port in signature.outputs)
    ports = [port for port in signature.inputs if not port.optional]
    for tensors in _GUESSES if ports and outputs else ():
        arguments = []
        for index, port in enumerate(ports):
            name = "col" if _INDICES.search(port.name) else tensors[index % len(tensors)]
            arguments.append(f"{port.name}={f'[{name}, {name}]' if port.variadic else name}")
        if all(port.name.isidentifier() for port in ports):
            yield PaddleCase.written(f"op({signature.op!r}, {outputs!r}, {', '.join(arguments)})")


def with_defaults_written(case: PaddleCase, signatures: Mapping[str, Signature]) -> PaddleCase:
    """If the case is one `op(...)`, spell out its attributes, so that each can be varied."""
    call = ast.parse(case.expression, mode="eval").body
    if not isinstance(call, ast.Call) or getattr(call.func, "id", "") != "op":
        return case
    signature = signatures.get(ast.literal_eval(call.args[0]))
    given = {each.arg for each in call.keywords} | {"dtype", *keyword.kwlist}
    for attr in signature.attrs if signature else ():
        is_free = attr.name.isidentifier() and attr.name not in given and not attr.extra
        if is_free and attr.default and attr.type in _PLAIN_TYPES and "mkldnn" not in attr.name:
            value = ast.parse(repr(attr.default.to_python()), mode="eval").body
            call.keywords.append(ast.keyword(attr.name, value))
    return replace(case, expression=ast.unparse(call))
