"""Attention, masks, norms and the other parts of a transformer, each in one delegate."""

from math import inf

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torch_ethos
from helpers import BOTH, U55, U85, Net, check, draws, outputs, sqnr_db

on_both = pytest.mark.parametrize("target", BOTH)
LENGTH, LOWEST = 6, torch.finfo(torch.float32).min


def randomized(layer):
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, 0.5, 1.5)
    return layer


@on_both
def test_matrix_products(target):
    fixed = torch.randn(4, 5)

    def body(a, b, v):
        return a @ b, a @ b[0], a @ v, fixed @ a, torch.einsum("bhik,hkj->bij", a, b), a @ a.mT

    check(Net(body), draws((2, 3, 5, 8), (3, 8, 4), (8,)), target)


@on_both
def test_attention_with_constant_masks(target):
    band = torch.ones(LENGTH, LENGTH).tril().triu(-2).bool()
    blind = band & (torch.arange(LENGTH) != 2)[:, None]
    biased = torch.randn(LENGTH, LENGTH).masked_fill(~band, -inf)

    def body(q, k, v):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, v, scale=0.2),
            attend(q[:, :, :4], k, v, is_causal=True),
            attend(q, k[:, :1], v[:, :1], enable_gqa=True),
            attend(q, k, v, blind),
            attend(q, k, v, biased),
            (q @ k.mT / 3).masked_fill(~band, -inf).softmax(-1) @ v,
            torch.where(band, q @ k.mT / 4, LOWEST).softmax(-1),
        )

    check(Net(body), draws(*[(1, 2, LENGTH, 8)] * 3), target)


def masked_by_bools(x, keep, attention):
    heads = x[:, None]
    return (
        F.scaled_dot_product_attention(heads, heads.flip(-1), heads, keep[:, None, None]),
        attention(x, x, x, key_padding_mask=~keep)[0],
        attention(x, x, x, ~keep, False, torch.ones(LENGTH, LENGTH).triu(1).bool())[0],
        (x @ x.flip(-1).mT / 3).masked_fill(~keep[:, None], -inf).softmax(-1) @ x,
    )


def masked_by_integers(x, keep, _):
    """The spellings of Hugging Face's models."""
    scores, keep = x @ x.flip(-1).mT / 3, keep[:, None]
    inverted = 1.0 - keep.float()
    return (
        (scores + inverted * LOWEST).softmax(-1) @ x,
        (scores + inverted * -10000.0).softmax(-1) @ x,
        (scores + inverted.masked_fill(inverted.bool(), LOWEST)).softmax(-1) @ x,
        (scores + torch.where(keep.bool(), 0.0, LOWEST)).softmax(-1) @ x,
        scores.masked_fill(keep == 0, -1e9).softmax(-1) @ x,
    )


def masked_by_floats(x, offsets, attention):
    return (
        F.scaled_dot_product_attention(x, x.flip(-1), x, offsets[:, None]),
        attention(x, x, x, key_padding_mask=offsets)[0],
    )


MASKS = {
    "bool": (masked_by_bools, lambda keep: keep),
    "int64": (masked_by_integers, lambda keep: keep.long()),
    "flags": (masked_by_integers, lambda keep: keep.float()),
    "-inf": (masked_by_floats, lambda keep: torch.where(keep, 0.0, -inf)),
    "lowest": (masked_by_floats, lambda keep: torch.where(keep, 0.0, LOWEST)),
}


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("calibrated", [True, False], ids=["seen", "unseen"])
def test_padding_masks(kind, calibrated):
    (body, spelled), target = MASKS[kind], BOTH[(list(MASKS).index(kind) + calibrated) % 2]
    lengths = [LENGTH - index % 3 * calibrated for index in range(20)] + [2, 3, 4, 5]
    samples = [
        (x, spelled(torch.arange(LENGTH)[None] < length))
        for (x,), length in zip(draws((1, LENGTH, 8)), lengths, strict=True)
    ]
    check(Net(body, nn.MultiheadAttention(8, 2, batch_first=True)), samples, target, min_db=20)


@on_both
def test_norms(target):
    def body(tokens, image, layer, planes, rms, group, instance):
        by_hand = tokens * torch.rsqrt(tokens.pow(2).mean(-1, keepdim=True) + 1e-6)
        return layer(tokens + 3), planes(image), rms(tokens), by_hand, group(image), instance(image)

    norms = (nn.LayerNorm(24), nn.LayerNorm((4, 5)), nn.RMSNorm(24), nn.GroupNorm(3, 6))
    model = Net(body, *map(randomized, (*norms, nn.InstanceNorm2d(6, affine=True))))
    check(model, draws((2, 5, 24), (2, 6, 4, 5)), target, min_db=30)


@on_both
def test_activations_and_embeddings(target):
    angles = torch.arange(5)[:, None] * 100 ** -torch.linspace(0, 1, 4)
    cos, sin, positions = angles.cos(), angles.sin(), torch.randn(1, 7, 8)

    def body(x, image, patches):
        (first, second), even, odd = x.chunk(2, -1), x[..., ::2], x[..., 1::2]
        tokens = patches(image).flatten(2).transpose(1, 2)
        return (
            F.gelu(x),
            F.gelu(x, approximate="tanh"),
            F.glu(x),
            F.silu(first) * second,
            x * cos.repeat(1, 2) + torch.cat([-second, first], -1) * sin.repeat(1, 2),
            torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2),
            torch.cat([positions[:, :1], tokens], 1) + positions,
        )

    check(Net(body, nn.Conv2d(3, 8, 8, 8)), draws((1, 2, 5, 8), (1, 3, 16, 24)), target, min_db=30)


@pytest.mark.parametrize("precision, min_db, target", [("auto", 25, U55), ("int16", 40, U85)])
def test_a_decoder_layer(precision, min_db, target):
    causal = nn.Transformer.generate_square_subsequent_mask(LENGTH)
    layer = nn.TransformerDecoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    model = Net(lambda x, memory, layer: layer(x, memory, causal, tgt_is_causal=True), layer)
    check(model, draws((1, LENGTH, 16), (1, 4, 16)), target, min_db, precision=precision)


def test_a_wide_embedding_table():
    samples = [(torch.arange(index, 300, 24)[:12],) for index in range(24)]
    words = nn.Embedding(300, 16)
    nn.init.uniform_(words.weight, -1, 1)
    check(Net(lambda ids, words: words(ids), words), samples, U55, min_db=80, precision="int16")


@on_both
def test_what_is_masked_changes_nothing(target):
    model = Net(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True))
    samples = draws(*[(1, LENGTH, 8)] * 3)
    program = torch_ethos.compile(model, samples, target)
    q, k, v = samples[0]
    # Later keys match the first query as well as any can, and their values are extreme.
    loud_k, loud_v = k.clone(), v.clone()
    loud_k[:, 1:], loud_v[:, 1:] = 2 * q[:, :1].sign(), 2.0
    assert torch.equal(program(q, loud_k, loud_v)[:, 0], program(q, k, v)[:, 0])
    assert sqnr_db(*outputs(model, samples[:2]), *outputs(program, samples[:2])) > 25
