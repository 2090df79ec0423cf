"""Exports networks put together at random from usual blocks: python random_networks.py OUT SEED

Run it with a Paddle 3 interpreter. Every block keeps the number of channels.
"""

import random
import sys
import warnings
from functools import partial
from pathlib import Path

import paddle
import paddle.nn.functional as F
from other_networks import export
from paddle import nn

COUNT = 30
WIDTH = 16
ACTIVATIONS = (
    nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.Hardswish, nn.Hardsigmoid, nn.Swish, nn.Silu, nn.GELU,
    nn.Mish, nn.ELU, nn.Tanh, nn.Sigmoid, nn.Softplus, nn.PReLU, nn.Identity,
)  # fmt: skip
NORMS = (nn.BatchNorm2D, nn.BatchNorm2D, nn.InstanceNorm2D, partial(nn.GroupNorm, 4), nn.Identity)


class Function(nn.Layer):
    """A function of the input and of some layers."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


class Tokens(nn.Layer):
    """Runs a layer over the pixels as a sequence."""

    def __init__(self, layer):
        super().__init__()
        self.layer, self.position = layer, self.create_parameter([1, 1, WIDTH])

    def forward(self, x):
        tokens = self.layer(x.flatten(2).transpose([0, 2, 1]) + self.position)
        tokens = tokens[0] if isinstance(tokens, tuple) else tokens
        return tokens.transpose([0, 2, 1]).reshape(paddle.shape(x))


def convolution(pick, before=WIDTH, stride=1):
    size, rate = pick([1, 3, 3, 5]), pick([1, 1, 2]) if stride == 1 else 1
    groups = pick([1, 1, 2, WIDTH]) if before == WIDTH else 1
    layer = nn.Conv2D(
        before, WIDTH, size, stride, size // 2 * rate, rate, groups, bias_attr=pick([None, False])
    )
    return nn.Sequential(layer, pick(NORMS)(WIDTH), pick(ACTIVATIONS)())


def residual(x, inner):
    return x + inner(x)


def gated(x, inner):
    return x * F.sigmoid(inner(x))


def excited(x, inner):
    return x * F.hardsigmoid(inner(F.adaptive_avg_pool2d(x, 1)))


def joined(x, left, right, merge):
    return merge(paddle.concat([left(x), right(x)], 1))


def shuffled(x, inner):
    kept, changed = paddle.split(x, 2, 1)
    return F.channel_shuffle(paddle.concat([kept, inner(changed)], 1), 2)


def enlarged_again(x, inner, enlarge):
    return x + enlarge(inner(x))


def resized_again(x, inner):
    return x + F.interpolate(inner(x), paddle.shape(x)[2:], mode="bilinear")


def per_pixel(x, inner):
    return inner(x.transpose([0, 2, 3, 1])).transpose([0, 3, 1, 2])


def by_its_power(x):
    return x * paddle.rsqrt(x.square().mean(1, keepdim=True) + 1e-3)


def block(pick):
    def halving():
        pools = nn.MaxPool2D(2), nn.AvgPool2D(3, 2, 1), nn.MaxPool2D(3, 2, ceil_mode=True)
        return pick([*pools, convolution(pick, stride=2)])

    def doubling():
        return pick([
            nn.Upsample(scale_factor=2),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=pick([False, True])),
            nn.Conv2DTranspose(WIDTH, WIDTH, 2, 2),
            nn.Conv2DTranspose(WIDTH, WIDTH, 3, 2, 1, output_padding=1),
            nn.Sequential(nn.Conv2D(WIDTH, 4 * WIDTH, 1), nn.PixelShuffle(2)),
        ])  # fmt: skip

    def perceptron():
        layers = nn.Linear(WIDTH, 24), pick(ACTIVATIONS[:-2])(), nn.Linear(24, WIDTH)
        return nn.Sequential(nn.LayerNorm(WIDTH), *layers)

    return pick([
        lambda: convolution(pick),
        lambda: Function(residual, nn.Sequential(convolution(pick), convolution(pick))),
        lambda: Function(gated, convolution(pick)),
        lambda: Function(excited, nn.Conv2D(WIDTH, WIDTH, 1)),
        lambda: Function(
            joined, convolution(pick), nn.MaxPool2D(3, 1, 1), convolution(pick, 2 * WIDTH)
        ),
        lambda: Function(shuffled, nn.Conv2D(WIDTH // 2, WIDTH // 2, 1)),
        lambda: Function(enlarged_again, halving(), doubling()),
        lambda: Function(resized_again, halving()),
        lambda: Function(residual, Function(per_pixel, perceptron())),
        lambda: Function(by_its_power),
        lambda: nn.Sequential(
            nn.Pad2D(1, pick(["constant", "reflect", "replicate"])), nn.Conv2D(WIDTH, WIDTH, 3)
        ),
        lambda: Tokens(nn.TransformerEncoderLayer(WIDTH, 2, 24, 0.0, pick(["relu", "gelu"]))),
        lambda: Tokens(pick([nn.GRU, nn.LSTM])(WIDTH, WIDTH)),
    ])()  # fmt: skip


def network(pick):
    classifier = nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(WIDTH, 5)
    head = pick([
        (*classifier, nn.Softmax()), classifier, (nn.Conv2D(WIDTH, 3, 1), nn.Sigmoid()),
        (nn.Conv2D(WIDTH, 3, 1), nn.Softmax(1)), (),
    ])  # fmt: skip
    body = (block(pick) for _ in range(pick([2, 3, 4])))
    return nn.Sequential(convolution(pick, 3, pick([1, 2])), *body, *head)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for index in range(COUNT):
        choose = random.Random(f"{sys.argv[2]} {paddle.__version__} {index}").choice
        shape = choose([[2, 3, 16, 16], [-2, 3, 16, 24], [-1, 3, -16, -24]])
        export(partial(network, choose), {"x": shape}, Path(sys.argv[1], f"random{index}"))
