"""Exports networks that no work-around was written for: python unseen_networks.py OUT

Run it with a Paddle 3 interpreter. One that leads to a change moves to other_networks.py.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from other_networks import export
from paddle import nn
from paddle.vision import models


class Upscaler(nn.Layer):
    """Super-resolution by sub-pixel convolution, added to a plain enlargement."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Pad2D(1, mode="reflect"), nn.Conv2D(3, 8, 3), nn.InstanceNorm2D(8), nn.PReLU(8),
            nn.Conv2D(8, 12, 3, padding=1), nn.PixelShuffle(2),
        )  # fmt: skip

    def forward(self, x):
        return paddle.clip(self.body(x) + F.interpolate(x, scale_factor=2), -1, 1)


class UNet(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2D(3, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.Silu())
        self.down = nn.Sequential(nn.MaxPool2D(2), nn.Conv2D(8, 16, 3, padding=1), nn.Mish())
        self.up, self.head = nn.Conv2DTranspose(16, 8, 2, 2), nn.Conv2D(16, 2, 1)

    def forward(self, x):
        skip = self.first(x)
        return F.softmax(self.head(paddle.concat([skip, self.up(self.down(skip))], 1)), 1)


class Mixer(nn.Layer):
    """A ConvNeXt block, then a mixer of patches."""

    def __init__(self):
        super().__init__()
        self.patches, self.spatial = nn.Conv2D(3, 8, 4, 4), nn.Conv2D(8, 8, 7, 1, 3, groups=8)
        self.channels = nn.Sequential(
            nn.LayerNorm(8), nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8)
        )
        self.tokens, self.head = nn.Linear(16, 16), nn.Linear(8, 5)

    def forward(self, x):
        x = self.patches(x)
        x = x + self.channels(self.spatial(x).transpose([0, 2, 3, 1])).transpose([0, 3, 1, 2])
        return self.head(paddle.tanh(self.tokens(x.flatten(2))).mean(2))


class TextClassifier(nn.Layer):
    """Convolutions of three widths over word vectors."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(40, 8), nn.Linear(18, 3)
        self.filters = nn.LayerList(nn.Conv1D(8, 6, width) for width in (2, 3, 4))

    def forward(self, words):
        x = self.words(words).transpose([0, 2, 1])
        return F.sigmoid(self.head(paddle.concat([F.relu(f(x)).max(2) for f in self.filters], 1)))


class Retriever(nn.Layer):
    """Two towers, compared by cosine."""

    def __init__(self):
        super().__init__()
        self.left = nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1D(16), nn.LeakyReLU(0.2))
        self.right = nn.Sequential(nn.Linear(10, 16), nn.Softplus())

    def forward(self, query, items):
        query, items = F.normalize(self.left(query)), F.normalize(self.right(items))
        return paddle.topk(paddle.matmul(query, items, transpose_y=True), 3)[0]


class BoxDecoder(nn.Layer):
    """A one-stage detector's head, with boxes as distances from a grid."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(12, 8, 3, padding=1), nn.BatchNorm2D(8), nn.Hardswish())
        self.head = nn.Conv2D(24, 7, 1)

    def forward(self, x):
        corners = [x[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1)]
        x = self.stem(paddle.concat(corners, 1))
        x = self.head(paddle.concat([x, F.max_pool2d(x, 3, 1, 1), F.max_pool2d(x, 5, 1, 2)], 1))
        near, far, scores = paddle.split(x.flatten(2).transpose([0, 2, 1]), [2, 2, 3], 2)
        steps = paddle.arange(8, dtype="float32")
        grid = paddle.stack(paddle.meshgrid(steps, steps), 2).reshape([1, 64, 2])
        return paddle.concat([grid - near.exp(), grid + far.exp()], 2), F.sigmoid(scores)


IMAGE = {"x": [-1, 3, -64, -64]}
NETWORKS = {
    "resnext50": (lambda: models.resnext50_32x4d(num_classes=10), IMAGE),
    "mobilenet_v1": (lambda: models.mobilenet_v1(scale=0.25, num_classes=10), IMAGE),
    "inception_v3": (lambda: models.inception_v3(num_classes=10), {"x": [-1, 3, 96, 96]}),
    "shufflenet_swish": (lambda: models.shufflenet_v2_swish(num_classes=10), {"x": [1, 3, 64, 64]}),
    "upscaler": (Upscaler, {"x": [-1, 3, -12, -10]}),
    "unet": (UNet, {"x": [-2, 3, -16, -12]}),
    "mixer": (Mixer, {"x": [-2, 3, 16, 16]}),
    "text_classifier": (TextClassifier, {"words": np.arange(18).reshape(2, 9) * 2}),
    "retriever": (Retriever, {"query": [-2, 12], "items": [-9, 10]}),
    "box_decoder": (BoxDecoder, {"x": [-1, 3, 16, 16]}),
}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, (build, given) in NETWORKS.items():
        export(build, given, Path(sys.argv[1], name))
