"""Random networks of the blocks that torch models are made of. Runs beside torch."""

import torch
from torch import nn
from torch.nn import functional as F

ACTIVATIONS = (
    nn.ReLU, nn.ReLU, nn.ReLU6, nn.SiLU, nn.GELU, nn.Hardswish, nn.Hardsigmoid, nn.LeakyReLU,
    nn.PReLU, nn.Tanh, nn.ELU, nn.Mish, nn.Softplus, lambda: nn.GELU("tanh"),
)  # fmt: skip
WIDTH = 8


class Block(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def convolution(pick, channels=WIDTH, out=WIDTH):
    size, dilation = pick((1, 3, 3, 5)), pick((1, 1, 1, 2))
    layer = nn.Conv2d(
        channels, out, size, padding=size // 2 * dilation, dilation=dilation, bias=pick((0, 1)),
        groups=pick((1, 1, 2, WIDTH)) if channels == WIDTH else 1,
    )  # fmt: skip
    norm = pick((
        nn.BatchNorm2d(out), nn.BatchNorm2d(out), nn.Identity(), nn.GroupNorm(2, out),
        nn.InstanceNorm2d(out, affine=True),
    ))  # fmt: skip
    return nn.Sequential(layer, norm, pick(ACTIVATIONS)())


def shuffled(x, branch):
    left, right = x.chunk(2, 1)
    batch, _, height, width = x.shape
    both = torch.cat([left, branch(right)], 1).view(batch, 2, -1, height, width)
    return both.transpose(1, 2).reshape(batch, WIDTH, height, width)


def channels_last(x, norm, linear):
    return x + linear(norm(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)


def image_block(pick):
    def pointwise(channels=WIDTH, out=WIDTH):
        return nn.Conv2d(channels, out, 1)

    mode, corners = pick((("nearest", None), ("bilinear", False), ("bilinear", True)))
    ceil = {"ceil_mode": pick((False, False, True))}
    pad = pick((nn.ZeroPad2d(1), nn.ReflectionPad2d(1), nn.ZeroPad2d((0, 1, 0, 1))))
    return pick((
        convolution(pick),
        Block(lambda x, f: F.relu(x + f(x)), nn.Sequential(convolution(pick), pointwise())),
        Block(lambda x, f: x * f(x.mean((2, 3), keepdim=True)).sigmoid(), pointwise()),
        Block(lambda x, f: x * F.hardsigmoid(f(F.adaptive_avg_pool2d(x, 1))), pointwise()),
        Block(lambda x, f: f(torch.cat([x, F.max_pool2d(x, 5, 1, 2)], 1)), pointwise(2 * WIDTH)),
        Block(lambda x, f: f(torch.cat([x[..., ::2, ::2]] * 2, 1)), pointwise(2 * WIDTH)),
        Block(lambda x, f: x + F.interpolate(f(x), x.shape[2:], mode=mode, align_corners=corners),
              nn.Conv2d(WIDTH, WIDTH, 3, 2, 1)),
        Block(shuffled, pointwise(WIDTH // 2, WIDTH // 2)),
        Block(channels_last, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)),
        nn.Sequential(pad, pick((nn.Conv2d(WIDTH, WIDTH, 3), nn.MaxPool2d(2), nn.AvgPool2d(2)))),
        nn.Sequential(pointwise(out=4 * WIDTH), nn.PixelShuffle(2)),
        nn.Upsample(scale_factor=2, mode=mode, align_corners=corners),
        nn.ConvTranspose2d(WIDTH, WIDTH, *pick(((2, 2), (4, 2, 1), (3, 2, 1, 1)))),
        pick((nn.MaxPool2d, nn.AvgPool2d))(*pick(((2,), (3, 2, 1), (3, 1, 1))), **ceil),
        nn.Sequential(nn.BatchNorm2d(WIDTH), pick(ACTIVATIONS)()),
    ))  # fmt: skip


def attention(x, project, is_causal):
    parts = project(x).unflatten(-1, (3, 2, WIDTH // 2)).permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(parts[0], parts[1], parts[2], is_causal=is_causal)
    return x + mixed.transpose(1, 2).flatten(2)


def sequence_block(pick):
    def linear(out=WIDTH):
        return nn.Linear(WIDTH, out, bias=pick((True, True, False)))

    is_causal, ways = pick((False, True)), pick((1, 2))
    recurrent = pick((nn.LSTM, nn.GRU))
    return pick((
        nn.Sequential(linear(), pick(ACTIVATIONS)(), linear()),
        Block(lambda x, f, norm: norm(x + f(x)), linear(), nn.LayerNorm(WIDTH)),
        Block(lambda x, f: f(x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)), linear()),
        Block(lambda x, f: F.glu(f(x)), linear(2 * WIDTH)),
        Block(lambda x, f: attention(x, f, is_causal), linear(3 * WIDTH)),
        Block(lambda x, f: f(x)[0],
              recurrent(WIDTH, WIDTH // ways, batch_first=True, bidirectional=ways == 2)),
        Block(lambda x, f: f(x.transpose(1, 2)).transpose(1, 2), nn.Sequential(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=1, groups=pick((1, WIDTH))), nn.BatchNorm1d(WIDTH),
            pick(ACTIVATIONS)())),
        nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=True, norm_first=pick((False, True))),
    ))  # fmt: skip


def network(random):
    """A module and its input: a backbone on an image, layers on a sequence, or both."""
    pick = random.choice
    kind = pick(("image", "image", "both", "sequence"))
    batch, layers = pick((1, 1, 2)), []
    if kind != "sequence":
        layers += [convolution(pick, 3), *(image_block(pick) for _ in range(pick((2, 3, 4))))]
    if kind == "both":
        layers.append(Block(lambda x: F.max_pool2d(x, 2).flatten(2).transpose(1, 2)))
    if kind == "image":
        pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTH, 5))
        layers.append(pick((pooled, nn.Conv2d(WIDTH, 2, 1), nn.Softmax(1), nn.Sigmoid())))
    else:
        layers += [sequence_block(pick) for _ in range(pick((1, 2, 3)))]
        heads = (lambda x: x[:, 0], lambda x: x.mean(1), F.normalize, nn.LogSoftmax(-1))
        layers += [Block(pick(heads)), nn.Linear(WIDTH, 5)]
    model = nn.Sequential(*layers).eval()
    if pick((False, True)):  # as after training; untouched, equal weights are exported only once
        for weights in model.parameters():
            weights.data += 0.1 * torch.randn_like(weights)
    size = pick((17, 20, 24))
    return model, torch.randn((batch, 6, WIDTH) if kind == "sequence" else (batch, 3, size, size))
