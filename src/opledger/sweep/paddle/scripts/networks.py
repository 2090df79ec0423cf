"""Small networks of the kinds that people deploy, for the cases in listings/networks.txt."""

from __future__ import annotations

import importlib
from typing import Any

np: Any = importlib.import_module("numpy")
paddle: Any = importlib.import_module("paddle")
nn: Any = paddle.nn
F: Any = nn.functional
Layer: Any = nn.Layer


def calibrate(network: Any, inputs: list[Any]) -> None:
    """Take the batch statistics from real inputs. Otherwise a deep network's result vanishes."""
    random = np.random.RandomState(0)
    for name, weight in network.named_parameters():
        if name.endswith("bias"):
            weight.set_value(random.uniform(0.1, 0.6, weight.shape).astype("float32"))
    norms = [layer for layer in network.sublayers() if "BatchNorm" in type(layer).__name__]
    for norm in norms:
        norm._momentum = 0.0
    if norms:
        noise = [random.normal(0, 2, (8, *values.shape[1:])) for values in inputs]
        network(*(paddle.to_tensor(values, "float32") for values in noise))
    for norm in norms:
        norm._momentum = 0.9
    network.eval()


def block(inputs: int, outputs: int, act: Any, stride: int = 1, groups: int = 1) -> Any:
    convolution = nn.Conv2D(inputs, outputs, 3, stride, 1, groups=groups, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), act())


class Residual(Layer):  # type: ignore[misc]
    """A residual block with squeeze and excitation, and a classifier."""

    def __init__(self, act: Any) -> None:
        super().__init__()
        self.stem, self.depthwise = block(3, 16, act, 2), block(16, 16, act, 1, 16)
        self.project, self.gate = block(16, 16, nn.Identity), nn.Conv2D(16, 16, 1)
        self.act, self.drop, self.head = act(), nn.Dropout(0.2), nn.Linear(16, 5)

    def forward(self, x: Any) -> Any:
        x = F.max_pool2d(self.stem(x), 3, 2, 1)
        y = self.depthwise(x)
        y = y * F.hardsigmoid(self.gate(F.adaptive_avg_pool2d(y, 1)), 0.2, 0.5)
        x = self.act(x + self.project(y))
        return F.softmax(self.head(self.drop(F.adaptive_avg_pool2d(x, 1).flatten(1))))


class Pyramid(Layer):  # type: ignore[misc]
    """A feature pyramid, as in text detection and segmentation."""

    def __init__(self, mode: str, align_corners: bool = False) -> None:
        super().__init__()
        self.options = {"mode": mode, "align_corners": align_corners}
        self.fine, self.coarse = block(3, 8, nn.Hardswish, 2), block(8, 8, nn.ReLU, 2)
        self.up, self.norm = nn.Conv2DTranspose(16, 8, 2, 2), nn.BatchNorm2D(8)

    def forward(self, x: Any) -> Any:
        fine = self.fine(x)
        coarse = self.coarse(fine)
        merged = fine + F.interpolate(coarse, scale_factor=2, **self.options)
        resized = F.interpolate(coarse, paddle.shape(fine)[2:], **self.options)
        return F.sigmoid(self.norm(self.up(paddle.concat([merged, resized], 1))))


class Recogniser(Layer):  # type: ignore[misc]
    """Convolutions, then a sequence model along the width, as in text recognition."""

    def __init__(self, sequence: Any, width: int) -> None:
        super().__init__()
        self.body, self.sequence = block(3, 8, nn.Swish, 2), sequence
        self.head = nn.Linear(width, 7)

    def forward(self, x: Any) -> Any:
        columns = F.avg_pool2d(self.body(x), [16, 2]).squeeze(2).transpose([0, 2, 1])
        hidden = self.sequence(columns)
        return F.softmax(self.head(hidden[0] if isinstance(hidden, tuple) else hidden), 2)


class LanguageModel(Layer):  # type: ignore[misc]
    """Causal attention with rotary positions and a gated feed-forward layer."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.qkv, self.norm = nn.Embedding(4, 8, 0), nn.Linear(8, 24), nn.LayerNorm(8)
        self.gate = nn.Linear(8, 16, bias_attr=False)

    def forward(self, ids: Any) -> Any:
        length, x = paddle.shape(ids)[1], self.words(ids)
        x = x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        q, k, v = self.qkv(x).reshape([0, -1, 3, 2, 4]).transpose([2, 0, 3, 1, 4]).unbind()
        angles = paddle.arange(length).astype("float32").unsqueeze(-1)
        q = q * angles.cos() + paddle.concat([-q[..., 2:], q[..., :2]], -1) * angles.sin()
        mask = paddle.tril(paddle.ones([length, length])).astype("bool") & (ids != 0)[:, None, None]
        scores = paddle.matmul(q, k, transpose_y=True) * 0.5
        scores = paddle.where(mask, scores, paddle.full_like(scores, -1e4))
        x = self.norm(x + (F.softmax(scores) @ v).transpose([0, 2, 1, 3]).flatten(2))
        left, right = self.gate(x).chunk(2, -1)
        return F.silu(left) * right, F.gelu(x[:, 0])


class Detector(Layer):  # type: ignore[misc]
    """Decodes boxes on a grid of any size, and keeps the best."""

    def __init__(self) -> None:
        super().__init__()
        self.body, self.head = block(3, 8, nn.Silu, 4), nn.Conv2D(8, 7, 1)

    def forward(self, x: Any) -> Any:
        cells = self.head(self.body(x))
        batch, _, height, width = paddle.shape(cells).unbind()
        grid = paddle.stack(paddle.meshgrid(paddle.arange(height), paddle.arange(width)), -1)
        cells = cells.flatten(2).transpose([0, 2, 1])
        centre, size, classes = paddle.split(cells, [2, 2, 3], -1)
        centre = F.sigmoid(centre) + grid.reshape([1, -1, 2]).astype("float32")
        boxes = paddle.concat([centre - size.exp(), centre + size.exp()], -1).clip(0)
        scores, best = paddle.topk(classes.flatten(1), 4)
        images = paddle.arange(batch).astype("int64").unsqueeze(-1).tile([1, 4])
        return paddle.gather_nd(boxes, paddle.stack([images, best // 3], -1)), scores, best % 3


class Decoder(Layer):  # type: ignore[misc]
    """A loop of unknown length with a branch, which fills a buffer and a list."""

    def __init__(self, cell: Any) -> None:
        super().__init__()
        self.cell = cell(7, 5)

    def forward(self, x: Any) -> Any:
        batch, steps = paddle.shape(x)[0], paddle.shape(x)[1]
        state, buffer, kept = paddle.zeros([batch, 5]), paddle.zeros([batch, steps, 5]), []
        for step in range(steps):
            state = self.cell(x[:, step], state)[1]
            if state.mean() > 0:
                state = state * 0.5
            buffer[:, step] = state
            kept.append(state.argmax(1))
        return buffer, paddle.stack(kept, 1)
