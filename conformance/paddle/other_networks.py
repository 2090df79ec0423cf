"""Exports networks of many kinds: python other_networks.py OUT

Run it with a Paddle 3 interpreter. Each gets a folder, as pir_networks.py describes.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn, quantization
from paddle.quantization import observers, quanters
from paddle.vision import models


class Translator(nn.Layer):
    """An encoder and a decoder with a causal mask. Two inputs and two outputs."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(30, 16, padding_idx=0), nn.Linear(16, 30)
        self.transformer = nn.Transformer(16, 2, 1, 2, 32)

    def forward(self, source, target):
        length = paddle.shape(target)[1]
        mask = paddle.triu(paddle.full([length, length], -1e9), 1)
        hidden = self.transformer(self.words(source), self.words(target), tgt_mask=mask)
        logits = self.head(hidden)
        return F.log_softmax(logits), logits.argmax(-1)


class Rotary(nn.Layer):
    """A language model's block: RMS norm, rotary positions, masked attention and a gate."""

    def __init__(self):
        super().__init__()
        self.qkv, self.gate, self.down = nn.Linear(16, 48), nn.Linear(16, 64), nn.Linear(32, 16)

    def rotate(self, x):
        steps = paddle.arange(paddle.shape(x)[2], dtype="float32")
        angles = paddle.outer(steps, 1 / 100 ** (paddle.arange(0, 8, 2, dtype="float32") / 8))
        angles = paddle.concat([angles, angles], -1)
        return x * angles.cos() + paddle.concat([-x[..., 4:], x[..., :4]], -1) * angles.sin()

    def forward(self, x):
        normed = x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        q, k, v = self.qkv(normed).reshape([0, 0, 3, 2, 8]).transpose([2, 0, 3, 1, 4]).unbind()
        scores = paddle.einsum("bhid,bhjd->bhij", self.rotate(q), self.rotate(k)) * 8**-0.5
        future = paddle.tril(paddle.ones_like(scores[0, 0])) == 0
        weights = F.softmax(paddle.masked_fill(scores, future, -1e4))
        left, right = self.gate(x + (weights @ v).transpose([0, 2, 1, 3]).flatten(2)).chunk(2, -1)
        return self.down(F.silu(left) * right)


class ShiftedWindows(nn.Layer):
    """Swin's window attention, and the merging of patches."""

    def __init__(self):
        super().__init__()
        self.patches, self.norm = nn.Conv2D(3, 16, 2, 2), nn.LayerNorm(16)
        self.attention, self.merge = nn.MultiHeadAttention(16, 2), nn.Linear(32, 8)

    def forward(self, x):
        x = paddle.roll(self.norm(self.patches(x).transpose([0, 2, 3, 1])), [-2, -2], [1, 2])
        _, height, width, _ = paddle.shape(x)
        windows = x.reshape([-1, height // 4, 4, width // 4, 4, 16]).transpose([0, 1, 3, 2, 4, 5])
        mixed = self.attention(windows.reshape([-1, 16, 16]))
        x = mixed.reshape([-1, height // 4, width // 4, 4, 4, 16]).transpose([0, 1, 3, 2, 4, 5])
        x = F.gelu(x.reshape([-1, height, width, 16]))
        return self.merge(paddle.concat([x[:, 0::2, 0::2], x[:, 1::2, 1::2]], -1))


class Speech(nn.Layer):
    """Convolutions along time, a gate, and a recurrent layer that is told each length."""

    def __init__(self):
        super().__init__()
        self.wide, self.norm = nn.Conv1D(8, 32, 1), nn.BatchNorm1D(16)
        self.deep, self.rnn = nn.Conv1D(16, 16, 5, padding=2, groups=16), nn.GRU(16, 12)

    def forward(self, frames, lengths):
        x = F.glu(self.wide(frames.transpose([0, 2, 1])), 1)
        x = F.mish(self.norm(self.deep(x))).transpose([0, 2, 1])
        outputs, last = self.rnn(x, sequence_length=lengths)
        return outputs, F.normalize(last[0])


class Captioner(nn.Layer):
    """Appends to a list in a loop that may stop early."""

    def __init__(self):
        super().__init__()
        self.cell, self.words, self.head = nn.LSTMCell(8, 16), nn.Embedding(9, 8), nn.Linear(16, 9)

    def forward(self, features, limit):
        hidden, memory, found = features, paddle.zeros_like(features), []
        token = paddle.zeros([paddle.shape(features)[0]], "int64")
        for _step in range(limit[0]):  # not `_`: Paddle would count with the cell's output
            _, (hidden, memory) = self.cell(self.words(token), (hidden, memory))
            scores = F.softmax(self.head(hidden))
            found.append(scores)
            token = scores.argmax(1)
            if (scores.max(1) > 0.99).all():
                break
        return paddle.stack(found, 1)


class Pooling(nn.Layer):
    """A segmenter's head, which pools to several sizes and resizes each back."""

    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Conv2D(3, 6, 3, 2, 2, 2), nn.Conv2D(24, 5, 1)

    def forward(self, x):
        features = F.elu(self.stem(x))
        size = paddle.shape(features)[2:]
        levels = [F.adaptive_avg_pool2d(features, side) for side in (1, 2, 3)]
        levels = [F.interpolate(each, size, mode="bilinear", align_corners=True) for each in levels]
        logits = self.head(F.dropout2d(paddle.concat([features, *levels], 1), training=False))
        logits = F.interpolate(logits, paddle.shape(x)[2:], mode="bilinear")
        return logits, paddle.argmax(logits, 1, dtype="int32")


def quantised(after_training):
    """Paddle 3's own Predictor cannot run these."""
    network = nn.Sequential(nn.Conv2D(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 5))
    if after_training:
        observer, kind = observers.AbsmaxObserver, quantization.PTQ
        network.eval()
    else:
        observer, kind = quanters.FakeQuanterWithAbsMaxObserver, quantization.QAT
    tool = kind(quantization.QuantConfig(activation=observer(), weight=observer()))
    network = tool.quantize(network)
    network(paddle.randn([8, 3, 8, 8]))
    return tool.convert(network) if after_training else network


IMAGE = {"x": [-1, 3, -64, -64]}
NETWORKS = {
    "densenet121": (lambda: models.densenet121(num_classes=10), IMAGE),
    "mobilenet_v3_large": (lambda: models.mobilenet_v3_large(num_classes=10), IMAGE),
    "translator": (Translator, {"source": np.arange(14).reshape(2, 7), "target": np.eye(2, 5) * 9}),
    "rotary": (Rotary, {"x": [-2, -7, 16]}),
    "shifted_windows": (ShiftedWindows, {"x": [-2, 3, -16, -24]}),
    "speech": (Speech, {"frames": [-2, -9, 8], "lengths": np.array([9, 4])}),
    "captioner": (Captioner, {"features": [-2, 16], "limit": np.array([5])}),
    "pooling": (Pooling, {"x": [-2, 3, -21, -30]}),
    "quantised_after_training": (lambda: quantised(True), {"x": [2, 3, 8, 8]}),
    "quantised_in_training": (lambda: quantised(False), {"x": [2, 3, 8, 8]}),
}
"""An input is integers, or the shape of random numbers, where a negative size is left open."""


def export(build, given, folder):
    paddle.seed(0)
    random, inputs, specs = np.random.RandomState(0), {}, []
    for name, each in given.items():
        if isinstance(each, list):
            inputs[name] = random.standard_normal(np.abs(each)).astype("float32")
            shape = [max(size, -1) for size in each]
        else:
            inputs[name], shape = each.astype("int64"), [-1] * each.ndim
        specs.append(paddle.static.InputSpec(shape, inputs[name].dtype, name))
    with paddle.utils.unique_name.guard():
        network = build()
    network.eval()
    results = network(*map(paddle.to_tensor, inputs.values()))
    results = [each.numpy() for each in (results if isinstance(results, tuple) else [results])]
    paddle.jit.save(network, str(folder / "model"), specs)
    np.savez(folder / "inputs.npz", **inputs)
    np.savez(folder / "outputs.npz", *results)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, (build, given) in NETWORKS.items():
        export(build, given, Path(sys.argv[1], name))
