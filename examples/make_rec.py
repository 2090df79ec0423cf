"""Exports examples/rec: a tiny text recogniser with seeded, untrained weights.

Run it with Paddle 3.3.1: python examples/make_rec.py
"""

from pathlib import Path

import paddle
from paddle import nn

CHARACTERS = "0123456789"
HEIGHT = 32


def stage(channels_in, channels_out, pool):
    return nn.Sequential(
        nn.Conv2D(channels_in, channels_out, 3, padding=1),
        nn.BatchNorm2D(channels_out),
        nn.LeakyReLU(0.1),
        nn.MaxPool2D(pool),
    )


class Recogniser(nn.Layer):
    """For each column of an image, the probability of each character and of the blank."""

    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(
            stage(3, 8, (2, 2)), stage(8, 16, (2, 2)), stage(16, 24, (2, 1))
        )
        self.head = nn.Linear(24, len(CHARACTERS) + 1)

    def forward(self, image):
        columns = self.backbone(image).mean(axis=2).transpose([0, 2, 1])
        return nn.functional.softmax(self.head(columns))


if __name__ == "__main__":
    paddle.seed(0)
    folder = Path(__file__).parent / "rec"
    network = Recogniser()
    network.eval()
    image = paddle.static.InputSpec([None, 3, HEIGHT, None], "float32", "image")
    paddle.jit.save(network, str(folder / "inference"), input_spec=[image])
    (folder / "inference.pdiparams.info").unlink(missing_ok=True)
    (folder / "characters.txt").write_bytes("".join(f"{c}\n" for c in CHARACTERS).encode())
