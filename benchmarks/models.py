"""The benchmark's models, each with calibration inputs and inputs that calibration never sees.

`TUNED` are the ones whose profiles guided the compiler's rules. `UNTUNED` show whether the gains carry over.
Pretrained weights come from Hugging Face, and the photographs ship with scikit-image. Other weights are seeded.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional as F

CALIBRATION, HELD_OUT = 32, 32


class Case(NamedTuple):
    model: nn.Module
    calibration: list
    held_out: list


class Net(nn.Module):
    """`body(x, *layers)` as a module."""

    def __init__(self, body, *layers):
        super().__init__()
        self.body, self.layers = body, nn.ModuleList(layers)

    def forward(self, x):
        return self.body(x, *self.layers)


def _case(model, samples):
    return Case(model.eval(), [(x,) for x in samples[:CALIBRATION]], [(x,) for x in samples[CALIBRATION:]])


def _seeded(model, *shape):
    samples = list(torch.randn(CALIBRATION + HELD_OUT, *shape))
    with torch.no_grad():
        for x in samples:  # settles the batch norms
            model.train()(x)
    return _case(model, samples)


def _photographs(size):
    from skimage import data
    from torchvision.transforms import v2

    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.stereo_motorcycle()[0]]
    crop = v2.RandomResizedCrop(size, scale=(0.3, 1))
    normalize = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    images = [torch.tensor(photo).permute(2, 0, 1)[None] / 255 for photo in photos]
    return [normalize(crop(images[n % len(images)])).contiguous() for n in range(CALIBRATION + HELD_OUT)]


def _timm(name, size=224):
    import timm

    return _case(timm.create_model(name, pretrained=True), _photographs(size))


def _sentences(name):
    from pydoc_data.topics import topics

    from transformers import AutoModel, AutoTokenizer

    words = " ".join(text for _, text in sorted(topics.items())).split()
    texts = [" ".join(words[400 * n : 400 * n + 80]) for n in torch.randperm(CALIBRATION + HELD_OUT)]
    tokens = AutoTokenizer.from_pretrained(name)(texts, max_length=32, truncation=True, return_tensors="pt").input_ids
    encoder = AutoModel.from_pretrained(name, attn_implementation="eager")
    return _case(Net(lambda x, m: m(x).last_hidden_state.mean(1), encoder), [row[None].clone() for row in tokens])


def block(inputs, outputs, kernel=3, stride=1, groups=1):
    padding = kernel // 2 if isinstance(kernel, int) else tuple(k // 2 for k in kernel)
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def _classifier(width, classes):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)


def _separable(stem, widths, classes):
    """`widths` holds each block's output channels and stride."""
    layers, width = [stem], stem[0].out_channels
    for outputs, stride in widths:
        layers += [block(width, width, 3, stride, width), block(width, outputs, 1)]
        width = outputs
    return nn.Sequential(*layers, *_classifier(width, classes), nn.Softmax(-1))


def _tcn():
    def body(x, stem, head, *convs):
        x = stem(x)
        for conv in convs:
            value, gate = conv(F.pad(x, (2 * conv.dilation[0], 0))).chunk(2, 1)
            x = x + value.tanh() * gate.sigmoid()
        return head(x.mean(-1))

    return Net(body, nn.Conv1d(6, 32, 1), nn.Linear(32, 8), *(nn.Conv1d(32, 64, 3, dilation=2**n) for n in range(4)))


def _unet():
    def body(x, first, second, third, grow, fourth, fifth, head):
        fine = first(x)
        coarse = second(F.max_pool2d(fine, 2))
        x = fourth(torch.cat([grow(third(F.max_pool2d(coarse, 2))), coarse], 1))
        return head(fifth(torch.cat([F.interpolate(x, scale_factor=2, mode="bilinear"), fine], 1)))

    down = block(3, 16), block(16, 32), block(32, 64)
    return Net(body, *down, nn.ConvTranspose2d(64, 32, 2, 2), block(64, 32), block(48, 16), nn.Conv2d(16, 4, 1))


def _recurrent(layer):
    return Net(lambda x, rnn, head: head(rnn(x)[0][:, -1]), layer, nn.Linear(layer.hidden_size, 6))


def transformer(features, width, heads, depth, **options):
    layers = [
        nn.TransformerEncoderLayer(width, heads, 4 * width, 0.0, batch_first=True, **options) for _ in range(depth)
    ]
    stack = nn.Sequential(nn.Linear(features, width), *layers)
    return Net(lambda x, stack, head: head(stack(x).mean(1)), stack, nn.Linear(width, 12))


def _super_resolution():
    layers = nn.Conv2d(1, 32, 5, padding=2), nn.Tanh(), nn.Conv2d(32, 16, 3, padding=1), nn.Tanh()
    return nn.Sequential(*layers, nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))


TUNED = {
    "ds_cnn": lambda: _seeded(_separable(block(1, 64, (10, 4), 2), [(64, 1)] * 4, 12), 1, 1, 49, 10),
    "causal_tcn": lambda: _seeded(_tcn(), 1, 6, 128),
    "unet": lambda: _seeded(_unet(), 1, 3, 96, 96),
    "lstm": lambda: _seeded(_recurrent(nn.LSTM(16, 64, batch_first=True)), 1, 16, 16),
    "keyword_transformer": lambda: _seeded(transformer(40, 64, 4, 4, activation="gelu", norm_first=True), 1, 98, 40),
    "mobilenet_v2": lambda: _timm("mobilenetv2_100.ra_in1k"),
    "mobilenet_v3_small": lambda: _timm("mobilenetv3_small_100.lamb_in1k"),
    "resnet18": lambda: _timm("resnet18.a1_in1k"),
    "deit_tiny": lambda: _timm("deit_tiny_patch16_224.fb_in1k"),
    "minilm": lambda: _sentences("sentence-transformers/all-MiniLM-L6-v2"),
}
_WAKE_WORDS = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)]
UNTUNED = {
    "wake_words": lambda: _seeded(_separable(block(3, 8, 3, 2), _WAKE_WORDS, 2), 1, 3, 96, 96),
    "gru": lambda: _seeded(_recurrent(nn.GRU(24, 96, batch_first=True)), 1, 8, 24),
    "super_resolution": lambda: _seeded(_super_resolution(), 1, 1, 80, 80),
    "sensor_transformer": lambda: _seeded(transformer(12, 96, 3, 2), 1, 64, 12),
    "efficientnet_lite0": lambda: _timm("efficientnet_lite0.ra_in1k", 160),
    "mobilenet_v3_large": lambda: _timm("mobilenetv3_large_100.ra_in1k", 160),
    "mobilenet_v4_small": lambda: _timm("mobilenetv4_conv_small.e2400_r224_in1k"),
}


def load(name):
    torch.manual_seed(0)
    return (TUNED | UNTUNED)[name]()
