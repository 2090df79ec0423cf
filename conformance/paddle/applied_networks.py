"""Exports networks for twelve applications: python applied_networks.py OUT

Run it with a Paddle 3 interpreter.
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


def block(before, after, size=3, activation=nn.ReLU, **options):
    convolution = nn.Conv2D(before, after, size, padding="SAME", bias_attr=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2D(after), activation())


class Segmenter(nn.Layer):
    """Dilated branches and a global one, enlarged to the image."""

    def __init__(self):
        super().__init__()
        self.stem, self.whole = block(3, 16, stride=2), block(16, 8, 1)
        self.branches = nn.LayerList(
            nn.Conv2D(16, 8, 3, padding=rate, dilation=rate) for rate in (1, 2, 4)
        )
        self.head = nn.Conv2D(32, 5, 1)

    def forward(self, x):
        low = self.stem(x)
        whole = self.whole(F.adaptive_avg_pool2d(low, 1))
        whole = F.interpolate(whole, paddle.shape(low)[2:], mode="bilinear", align_corners=True)
        scores = self.head(paddle.concat([*(each(low) for each in self.branches), whole], 1))
        return F.softmax(F.interpolate(scores, paddle.shape(x)[2:], mode="bilinear"), 1)


class Generator(nn.Layer):
    """Image to image, with reflected borders and instance normalisation."""

    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Pad2D(3, "reflect"), nn.Conv2D(3, 8, 7), nn.InstanceNorm2D(8), nn.ReLU(),
            nn.Conv2D(8, 16, 4, 2, 1), nn.LeakyReLU(0.2),
        )  # fmt: skip
        self.middle = nn.Sequential(nn.Pad2D(1, "replicate"), nn.Conv2D(16, 16, 3), nn.PReLU(16))
        self.up = nn.Conv2DTranspose(16, 3, 3, 2, 1, output_padding=1)

    def forward(self, x):
        x = self.down(x)
        return paddle.tanh(self.up(x + self.middle(x)))


class LargeKernels(nn.Layer):
    """Depthwise convolution, then a perceptron over the last axis."""

    def __init__(self):
        super().__init__()
        self.stem, self.mix = nn.Conv2D(3, 16, 4, 4), nn.Conv2D(16, 16, 7, padding=3, groups=16)
        self.channels = nn.Sequential(
            nn.LayerNorm(16), nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16)
        )
        self.gain = self.create_parameter([16])

    def forward(self, x):
        x = self.stem(x)
        change = self.gain * self.channels(self.mix(x).transpose([0, 2, 3, 1]))
        return (x + change.transpose([0, 3, 1, 2])).mean([-2, -1])


class QueryDetector(nn.Layer):
    """Learnt queries that attend to an image."""

    def __init__(self):
        super().__init__()
        self.stem, self.queries = block(3, 16, stride=4), self.create_parameter([1, 5, 16])
        self.decoder = nn.TransformerDecoderLayer(16, 2, 32, dropout=0.0)
        self.boxes, self.classes = nn.Linear(16, 4), nn.Linear(16, 3)

    def forward(self, x):
        found = self.decoder(self.queries, self.stem(x).flatten(2).transpose([0, 2, 1]))
        return F.sigmoid(self.boxes(found)), F.softmax(self.classes(found))


class Denoiser(nn.Layer):
    """Group normalisation, a sinusoidal time signal, and attention over pixels."""

    def __init__(self):
        super().__init__()
        self.stem, self.time = nn.Conv2D(3, 16, 3, padding=1), nn.Linear(8, 16)
        self.norm, self.parts = nn.GroupNorm(4, 16), nn.Conv2D(16, 48, 1)

    def forward(self, x, step):
        angles = step * paddle.exp(-paddle.arange(4, dtype="float32"))
        time = self.time(paddle.concat([angles.sin(), angles.cos()], -1))
        x = F.silu(self.norm(self.stem(x) + time[:, :, None, None]))
        query, key, value = self.parts(x).flatten(2).chunk(3, 1)
        weights = F.softmax(paddle.matmul(query, key, transpose_x=True) * 0.25)
        return x + paddle.matmul(value, weights, transpose_y=True).reshape(paddle.shape(x))


class Recommender(nn.Layer):
    """Embeddings, their pairwise products, and a perceptron."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(40, 8)
        self.deep = nn.Sequential(nn.Linear(52, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, ids, dense):
        vectors = self.embedding(ids.reshape([-1, 6]))
        pairs = 0.5 * (vectors.sum(1).square() - vectors.square().sum(1)).sum(1, keepdim=True)
        return F.sigmoid(pairs + self.deep(paddle.concat([vectors.flatten(1), dense], 1)))


class Forecaster(nn.Layer):
    """Gated causal convolutions over a standardised series."""

    def __init__(self):
        super().__init__()
        self.layers = nn.LayerList(nn.Conv1D(4, 8, 2, dilation=2**n) for n in range(3))

    def forward(self, series):
        mean, spread = series.mean(-1, keepdim=True), series.std(-1, keepdim=True) + 1e-5
        x = (series - mean) / spread
        for n, layer in enumerate(self.layers):
            signal, gate = layer(F.pad(x, [2**n, 0], data_format="NCL")).chunk(2, 1)
            x = x + paddle.tanh(signal) * F.sigmoid(gate)
        return x[:, :, -3:] * spread + mean


class FaceEmbedder(nn.Layer):
    """Channel and spatial attention, and a result of length one."""

    def __init__(self):
        super().__init__()
        self.stem, self.where = block(3, 16, activation=nn.Mish), nn.Conv2D(2, 1, 7, padding=3)
        self.what = nn.Sequential(nn.Conv2D(16, 4, 1), nn.Swish(), nn.Conv2D(4, 16, 1))
        self.head = nn.Sequential(nn.AvgPool2D(3, 2, 1), nn.Flatten(), nn.Linear(1024, 8))

    def forward(self, x):
        x = self.stem(x)
        x = x * F.hardsigmoid(self.what(x.mean([2, 3], True)))
        summary = paddle.concat([x.max(1, keepdim=True), x.mean(1, keepdim=True)], 1)
        return F.normalize(self.head(x * F.sigmoid(self.where(summary))))


class VideoClassifier(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3D(3, 8, (1, 3, 3), padding=(0, 1, 1)), nn.BatchNorm3D(8), nn.ReLU(),
            nn.MaxPool3D(2), nn.Conv3D(8, 8, (3, 1, 1), padding=(1, 0, 0)), nn.LeakyReLU(),
            nn.AdaptiveAvgPool3D(1), nn.Flatten(), nn.Linear(8, 4),
        )  # fmt: skip

    def forward(self, x):
        return self.layers(x)


class KeyPoints(nn.Layer):
    """Two resolutions that are summed, and each heat map's expected column."""

    def __init__(self):
        super().__init__()
        self.high, self.low = block(3, 8, activation=nn.ReLU6), block(8, 8, stride=2)
        self.head = nn.Conv2D(8, 4, 1)

    def forward(self, x):
        high = self.high(x)
        maps = self.head(F.relu(high + F.interpolate(self.low(high), scale_factor=2)))
        return maps, (F.softmax(maps.sum(2)) * paddle.linspace(0, 1, 16)).sum(-1)


NETWORKS = {
    "squeezenet": (lambda: models.squeezenet1_1(num_classes=10), {"x": [-1, 3, 64, 64]}),
    "googlenet": (lambda: models.googlenet(num_classes=0, with_pool=True), {"x": [1, 3, 96, 96]}),
    "segmenter": (Segmenter, {"x": [-1, 3, -22, -18]}),
    "generator": (Generator, {"x": [-1, 3, -16, -20]}),
    "large_kernels": (LargeKernels, {"x": [-2, 3, 32, 32]}),
    "query_detector": (QueryDetector, {"x": [1, 3, -16, -24]}),
    "denoiser": (Denoiser, {"x": [-2, 3, 8, 8], "step": [-2, 1]}),
    "recommender": (Recommender, {"ids": np.arange(18).reshape(3, 6) * 2, "dense": [-3, 4]}),
    "forecaster": (Forecaster, {"series": [-2, 4, -20]}),
    "face_embedder": (FaceEmbedder, {"x": [-2, 3, 16, 16]}),
    "video_classifier": (VideoClassifier, {"x": [-1, 3, 4, 12, 12]}),
    "key_points": (KeyPoints, {"x": [-2, 3, 12, 16]}),
}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, (build, given) in NETWORKS.items():
        export(build, given, Path(sys.argv[1], name))
