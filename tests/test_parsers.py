"""Whatever our parsers are given, they return a result or raise their own error."""

import struct
from contextlib import suppress
from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from helpers import U55, Net, check, draws
from torch_ethos import pipeline
from torch_ethos.blob import Blob, BlobError, Port
from torch_ethos.cli.pipeline_text import PipelineError, parse_pipeline
from torch_ethos.emulator.machine import run_blob
from torch_ethos.emulator.stream import EmulationError, Registers, Stream
from torch_ethos.errors import CompileError
from torch_ethos_dialect.passes import Pass

BLOB = Blob(b"COP1", b"weights", 32, [Port((1, 1, 1, 1, 2, 8), 1, 0, 1)], [Port((1, 1, 1, 1, 1, 8), 2, 16, 1)])
HALVES = st.sampled_from([0, 1, 2, 3, 16, 255, 0x7FFF, 0x8000, 0xFFFF]) | st.integers(0, 0xFFFF)
EDITS = st.lists(st.tuples(st.randoms(use_true_random=True), HALVES), min_size=1, max_size=3)


def edited(data, edits):
    """With some 16-bit fields overwritten."""
    data = bytearray(data)
    for random, value in edits:
        struct.pack_into("<H", data, 2 * random.randrange(len(data) // 2), value)
    return bytes(data)


@settings(max_examples=400)
@given(st.binary() | EDITS.map(lambda edits: edited(BLOB.pack(), edits)))
def test_a_blob_is_refused_or_survives_a_round_trip(data):
    with suppress(BlobError):
        blob = Blob.unpack(data)
        assert Blob.unpack(blob.pack()) == blob


PASSES = [step for step in pipeline.passes() if isinstance(step, Pass)]
OPTIONS = sorted({field.name.replace("_", "-") for step in PASSES for field in fields(step)})
WORDS = ["builtin.module(", "func.func(", "cse", "quantize{", "int16", "nan", "-1", "1e999", *"(){},= '\"\\"]
PIECES = st.sampled_from(WORDS) | st.sampled_from([step.name for step in PASSES] + OPTIONS) | st.text(max_size=3)
SETTINGS = st.builds("quantize{{{}={}}}".format, st.sampled_from(OPTIONS), PIECES)


@settings(max_examples=400)
@given(st.lists(PIECES | SETTINGS, max_size=8).map("".join))
def test_a_pipeline_is_refused_or_gives_steps(text):
    with suppress(PipelineError, CompileError):  # a pass checks the values of its own options
        assert all(isinstance(step, Pass | str) and step for step in parse_pipeline(text))


@pytest.fixture(scope="module")
def blob():
    """It has each kind of operation, a table, and copies."""

    def body(x, dense, depthwise):
        y = dense(x)
        return nn.functional.max_pool2d(depthwise(y).sigmoid() + y, 2)

    model = Net(body, nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3, padding=1, groups=4))
    return check(model, draws((1, 3, 6, 6), count=8), U55, min_db=15, precision="int8").delegates[0].blob


@settings(max_examples=200)
@given(edits=EDITS, tail=st.binary(max_size=8), length=st.none() | st.integers(0, 200))
def test_a_command_stream_is_refused_or_lists_operations(blob, edits, tail, length):
    with suppress(EmulationError):
        stream = Stream.parse(edited(blob.commands[:64], edits) + blob.commands[64:length] + tail)
        offsets = [offset for offset, _, _ in stream.operations(Registers())]
        assert offsets == sorted(set(offsets))


@settings(max_examples=40)
@given(edits=EDITS, part=st.sampled_from(["commands"] * 5 + ["weights"]))
def test_damaged_commands_are_refused_or_fill_the_outputs(blob, edits, part):
    damaged = replace(blob, **{part: edited(getattr(blob, part), edits)})
    with suppress(EmulationError):
        outputs = run_blob(damaged, [np.zeros(port.size, np.int8) for port in blob.inputs])
        assert [output.nbytes for output in outputs] == [port.size for port in blob.outputs]
