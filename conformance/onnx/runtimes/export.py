"""Exports small networks with seeded weights. Runs beside torch.

Usage: python export.py GROUP FOLDER. GROUP is one of NETWORKS, or `blocks-SEED`.
"""

import random
import sys
import warnings
from pathlib import Path

import blocks
import numpy as np
import torch

TEXT = {
    "vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2,
    "intermediate_size": 32, "max_position_embeddings": 32, "pad_token_id": 1,
}  # fmt: skip
VISION = {
    "image_size": 32, "patch_size": 8, "hidden_size": 16, "num_hidden_layers": 1,
    "num_attention_heads": 2, "intermediate_size": 32,
}  # fmt: skip
STAGES = {"depths": [1, 1], "hidden_sizes": [8, 16]}
ENCODER = STAGES | {"num_encoder_blocks": 2, "patch_sizes": [7, 3], "strides": [4, 2]}
SPEECH = {
    "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32,
    "conv_dim": [8, 8], "conv_stride": [5, 2], "conv_kernel": [10, 3],
    "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2,
}  # fmt: skip
NETWORKS = {
    "tuning": {
        "resnet": ("image", STAGES | {"embedding_size": 8}),
        "convnext": ("image", STAGES | {"num_stages": 2}),
        "mobilenet_v2": ("image", {"depth_multiplier": 0.1, "finegrained_output": False}),
        "segformer": ("image", ENCODER | {"sr_ratios": [2, 1], "num_attention_heads": [1, 2]}),
        "poolformer": ("image", ENCODER | {"padding": [2, 1]}),
        "deit": ("image", VISION),
        "roberta": ("text", TEXT),
        "gpt2": ("text", TEXT),
        "deberta-v2": ("text", TEXT),
        "mistral": ("text", TEXT | {"num_key_value_heads": 1}),
        "wav2vec2": ("sound", SPEECH),
        "regnet": ("image", STAGES | {"embedding_size": 8, "groups_width": 4}),
        "convnextv2": ("image", STAGES | {"num_stages": 2}),
        "mobilenet_v1": ("image", {"depth_multiplier": 0.1}),
        "bit": ("image", STAGES | {"embedding_size": 8, "num_groups": 2, "hidden_sizes": [32, 64]}),
        "focalnet": ("image", STAGES | {"embed_dim": 8, "image_size": 32}),
        "swin": ("image", {"embed_dim": 8, "depths": [2], "num_heads": [2], "window_size": 4}),
        "dinov2": ("image", VISION),
        "beit": ("image", VISION),
        "albert": ("text", TEXT | {"embedding_size": 8}),
        "distilbert": ("text", TEXT | {"hidden_dim": 32}),
        "gpt_neox": ("text", TEXT),
        "mpnet": ("text", TEXT),
        "squeezebert": ("text", TEXT | {"embedding_size": 16}),
        "hubert": ("sound", SPEECH),
        "convbert": ("text", TEXT | {"embedding_size": 16, "conv_kernel_size": 3}),
    },
    "held-out": {
        "mobilevit": ("image", {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7}),
        "cvt": ("image", {"embed_dim": [8] * 3, "num_heads": [2] * 3, "depth": [1, 2, 3]}),
        "glpn": ("image", ENCODER | {"sr_ratios": [2, 1], "num_attention_heads": [1, 2]}),
        "yolos": ("image", VISION | {"image_size": [32, 32], "num_detection_tokens": 4}),
        "clip_vision_model": ("image", VISION),
        "electra": ("text", TEXT | {"embedding_size": 8}),
        "roformer": ("text", TEXT | {"embedding_size": 16}),
        "opt": ("text", TEXT | {"ffn_dim": 32, "word_embed_proj_dim": 16}),
        "phi": ("text", TEXT),
        "wavlm": ("sound", SPEECH),
    },
}  # fmt: skip
FORMS = ((11, False), (14, True), (17, False), (20, True))
"""An opset, and whether sizes are dynamic."""
NETWORKS_A_SEED = 80


class FirstOutput(torch.nn.Module):
    def __init__(self, network, names):
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *inputs):
        return self.network(**dict(zip(self.names, inputs, strict=True)))[0]


def inputs_for(kind):
    if kind == "text":
        mask = torch.tensor([[1] * 7, [1] * 5 + [0] * 2])
        return {"input_ids": torch.randint(2, 50, (2, 7)), "attention_mask": mask}
    if kind == "sound":
        return {"input_values": torch.randn(1, 200)}
    return {"pixel_values": torch.randn(1, 3, 32, 32)}


def export(name, kind, options, folder):
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, initializer_range=0.2, **options)
    config.use_cache = False
    network = transformers.AutoModel.from_config(config, attn_implementation="eager")
    inputs = inputs_for(kind)
    model = FirstOutput(network, list(inputs)).eval()
    for opset, is_dynamic in FORMS:
        axes = {0: "batch"} | ({} if kind == "image" else {1: "length"})
        path = folder / f"{name}-{opset}" / "model.onnx"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.onnx.export(
                model, tuple(inputs.values()), path, input_names=list(inputs), output_names=["y"],
                opset_version=opset, dynamo=False,
                dynamic_axes=dict.fromkeys(inputs, axes) if is_dynamic else None,
            )  # fmt: skip
        except RuntimeError:  # the opset is too old for one of its operators
            continue
        np.savez(path.with_name("inputs.npz"), **{key: x.numpy() for key, x in inputs.items()})


def export_blocks(seed, folder):
    """One in five goes through the dynamo exporter, which takes seconds."""
    for index in range(NETWORKS_A_SEED):
        choices = random.Random(f"{seed} {index}")
        torch.manual_seed(choices.getrandbits(32))
        model, x = blocks.network(choices)
        is_dynamo, is_dynamic = index % 5 == 0, choices.random() < 0.4
        opset = choices.choice((18, 20, 21) if is_dynamo else (11, 11, 12, 13, 14, 17, 20))
        path = folder / f"{seed}.{index}-{opset}" / "model.onnx"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.onnx.export(
                model, (x,), path, input_names=["x"], output_names=["y"], opset_version=opset,
                dynamo=is_dynamo, external_data=False, verbose=False,
                dynamic_axes={"x": {0: "batch"}} if is_dynamic and not is_dynamo else None,
            )  # fmt: skip
        except RuntimeError:  # the opset is too old, or the image has become too small
            continue
        np.savez(path.with_name("inputs.npz"), x=x.numpy())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    group, folder = sys.argv[1], Path(sys.argv[2])
    if group.startswith("blocks-"):
        export_blocks(group.removeprefix("blocks-"), folder)
    else:
        for name, (kind, options) in NETWORKS[group].items():
            export(name, kind, options, folder)
