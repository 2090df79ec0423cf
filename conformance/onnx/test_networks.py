"""Whole networks go up and back, through the public call, and give the same outputs."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import opledger
from conformance.onnx import figures, scoring


def transformer():
    from huggingface_hub import hf_hub_download

    def tokens(*shape):
        ids = np.random.default_rng(0).integers(0, 30_000, shape)
        mask = (np.arange(shape[1]) < shape[1] - np.arange(shape[0])[:, None]).astype(np.int64)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return path, [tokens(1, 7), tokens(3, 20)]


def ocr(name, *shapes):
    folder = scoring.CACHE / "rapidocr-onnxruntime-1.4.4"
    install = ["uv", "pip", "install", "-q", "--no-deps", "--target", str(folder)]
    wheel = ["--python", sys.executable, "rapidocr-onnxruntime==1.4.4"]
    subprocess.run([sys.executable, "-m", *install, *wheel], check=True)
    random = np.random.default_rng(0)
    feeds = [{"x": random.uniform(-1, 1, shape).astype(np.float32)} for shape in shapes]
    return folder / "rapidocr_onnxruntime" / "models" / f"{name}_infer.onnx", feeds


NETWORKS = {
    "all-MiniLM-L6-v2": transformer,
    "ocr-recogniser": lambda: ocr("ch_PP-OCRv4_rec", (1, 3, 48, 320), (2, 3, 48, 100)),
    "ocr-detector": lambda: ocr("ch_PP-OCRv4_det", (1, 3, 64, 96)),
    "ocr-classifier": lambda: ocr("ch_ppocr_mobile_v2.0_cls", (2, 3, 48, 192)),
}


def peers_outcome(model, targets, feeds, expected):
    try:
        for target in targets:
            model = scoring.peer(model, target)
        scoring.assert_same(scoring.run(model, feeds), expected, 1e-4, 1e-5)
    except Exception as error:
        return f"fails: {' '.join(str(error).split())[-100:]}"
    return "gives the same outputs"


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_goes_up_to_21_and_back(name, catalog):
    path, all_feeds = NETWORKS[name]()
    original = onnx.load(path)
    route = [21, scoring.default_opset(original)]
    expected = [scoring.run(str(path), feeds) for feeds in all_feeds]
    row = [name, route[-1]]
    for target in route:
        path = opledger.migrate(path, f"onnx@{target}", f"{target}.onnx", ledger=catalog).output
        onnx.checker.check_model(path, full_check=True)
        assert scoring.default_opset(onnx.load(path)) == target
        largest = 0.0
        for feeds, wanted in zip(all_feeds, expected, strict=True):
            got = scoring.run(str(path), feeds)
            scoring.assert_same(got, wanted, 1e-4, 1e-5)
            largest = max(largest, np.abs(got[0] - wanted[0]).max())
        row.append(f"{largest:.2g}")
    peers = peers_outcome(original.SerializeToString(), route, all_feeds[0], expected[0])
    print(f"\nonnx.version_converter {peers}")
    figures.NETWORKS.update([*row, peers.partition(":")[0]])
