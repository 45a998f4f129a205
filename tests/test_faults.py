"""What goes wrong around a compile: files, disks, child processes, signals, threads and the caller's settings."""

import copy
import errno
import gc
import logging
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch_mlir import ir

import torch_ethos
from helpers import Net, check, draws
from torch_ethos import CompileError, limits
from torch_ethos.backend import vela
from torch_ethos.cli.main import main
from torch_ethos.cli.shell import run_command
from torch_ethos.files import write_all
from torch_ethos.quiet import no_native_output, no_python_noise

COMPILE = ["compile", "model.pt2", "--calibration", "data.npz", "-o", "out"]
EARLIER = {"out/model.pte": b"earlier"}
SAMPLES = draws((1, 4), count=8)


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh())


@pytest.fixture(scope="module")
def program():
    return torch_ethos.compile(small_model(), SAMPLES)


def contents():
    """Of the test's folder, which holds the temporary one too, but for the inputs."""
    paths = [path for path in Path().rglob("*") if path.name not in ("model.pt2", "data.npz", "child.py", "tmp", "out")]
    return {str(path): path.read_bytes() if path.is_file() else None for path in paths}


def children(parent):
    return [
        int(pid) for task in Path(f"/proc/{parent}/task").iterdir() for pid in (task / "children").read_text().split()
    ]


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs in this process, in a folder with a model, its data and an earlier output."""
    monkeypatch.chdir(tmp_path)
    torch.export.save(torch.export.export(small_model(), SAMPLES[0]), "model.pt2")
    np.savez("data.npz", torch.cat([x for (x,) in SAMPLES]).numpy())
    write_all(Path("out"), {"model.pte": b"earlier"})
    Path("tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["torch-ethos", *arguments])
        before = children(os.getpid())
        status, errors = main(), capfd.readouterr().err
        assert children(os.getpid()) == before
        assert "Traceback" not in errors
        return status, errors

    return run


@pytest.fixture
def fake_vela(tmp_path, monkeypatch):
    def install(source):
        (tmp_path / "child.py").write_text(f"import os, signal, time\n{source}")
        monkeypatch.setattr(vela, "_CHILD", tmp_path / "child.py")

    return install


@contextmanager
def files_of_at_most(size):
    """Writes fail as on a full disk, for root too."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


# Files


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("model.pt2", COMPILE),
        ("data.npz", COMPILE),
        ("model.pte", ["inspect", "model.pte"]),
        ("model.pte", ["run", "model.pte", "--input", "data.npz", "-o", "out/y.npz"]),
        ("data.npz", ["run", "model.pte", "--input", "data.npz", "-o", "out/y.npz"]),
    ],
)
def test_a_truncated_or_foreign_file_gives_one_message(command, program, name, arguments):
    Path("model.pte").write_bytes(program.pte)
    files = {each: Path(each).read_bytes() for each in ("model.pt2", "data.npz", "model.pte")}
    whole = files.pop(name)
    for content in (b"", whole[:10], whole[: len(whole) // 2], whole[:-20], *files.values()):
        Path(name).write_bytes(content)
        status, errors = command(*arguments)
        assert status == 1 and errors.startswith("torch-ethos: error: ") and errors.count("\n") == 1
    Path("model.pte").unlink()
    assert contents() == EARLIER


# Vela


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "Vela crashed (Segmentation fault)"),
        ("raise RuntimeError('no schedule')", "Vela failed: RuntimeError: no schedule"),
        ("time.sleep(600)", "Vela did not finish within"),
        ("", "Vela ended without a result"),
    ],
)
def test_a_fault_in_vela_leaves_only_what_repeats_it(command, fake_vela, monkeypatch, source, message):
    fake_vela(source)
    if "sleep" in source:
        monkeypatch.setattr(vela, "TIMEOUT_SECONDS", 0.1)
    status, errors = command(*COMPILE)
    assert status == 1 and message in errors
    (saved,) = Path("tmp").glob("*/delegate.tosa")
    assert str(saved) in errors
    assert contents() == EARLIER | {str(saved.parent): None, str(saved): saved.read_bytes()}


def test_vela_ends_with_a_parent_that_is_killed():
    parent = "import os, subprocess, sys; subprocess.run([sys.executable, '-P', sys.argv[1], str(os.getpid())])"
    reader, writer = os.pipe()  # stays open, so that the child waits for its request
    with subprocess.Popen([sys.executable, "-c", parent, vela._CHILD], stdin=reader, stdout=subprocess.PIPE) as process:
        try:
            while not any(Path(f"/proc/{pid}/fd/3").resolve().name.startswith("pipe") for pid in children(process.pid)):
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
            process.communicate(timeout=60)  # until the child lets go of stdout
        finally:
            os.close(reader)
            os.close(writer)


# Signals


@pytest.mark.parametrize(("number", "expected"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_vela_and_keeps_the_earlier_output(command, fake_vela, request, number, expected):
    before = signal.signal(number, signal.default_int_handler)  # a background job starts with SIGINT ignored
    request.addfinalizer(lambda: signal.signal(number, before))
    fake_vela(f"time.sleep(0.2); os.kill(os.getppid(), {int(number)}); time.sleep(600)")
    assert command(*COMPILE) == (expected, "torch-ethos: interrupted\n")
    assert contents() == EARLIER


def test_a_signal_counts_even_if_a_library_renames_or_drops_it(capsys):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def renames():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError from None

    def drops():
        Finalized()
        time.sleep(60)

    assert [run_command("tool", work) for work in (renames, drops)] == [143, 143]
    assert capsys.readouterr().err == "tool: interrupted\n" * 2


@pytest.mark.parametrize("moves", range(4))
def test_an_interrupt_between_two_files_brings_the_earlier_ones_back(tmp_path, monkeypatch, moves):
    monkeypatch.chdir(tmp_path)
    write_all(Path(), earlier := {"a": b"1", "b": b"2"})
    replace, count = Path.replace, iter(range(100))

    def interrupted(self, target):
        replace(self, target)
        if next(count) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_all(Path(), {"a": b"3", "b": b"4"})
    assert contents() == earlier


# Disks and paths


def test_a_disk_that_fills_up_keeps_the_earlier_output(command, program):
    for folder in ("out", "new/nested"):
        with files_of_at_most(100), pytest.raises(OSError, match=f"cannot write to {folder}: File too large"):
            program.save(folder)
    with files_of_at_most(400):
        status, errors = command(*COMPILE, "--dump-ir", "dump")
    assert (status, errors) == (1, "torch-ethos: error: cannot write to dump: File too large\n")
    assert contents() == EARLIER


def test_an_unwritable_folder_is_found_before_the_compile(command, monkeypatch):
    monkeypatch.setattr(torch_ethos, "compile", lambda *_, **__: pytest.fail("it compiled"))
    assert command(*COMPILE[:-1], "data.npz/x") == (
        1,
        "torch-ethos: error: cannot write to data.npz/x: Not a directory\n",
    )
    real = os.open

    def read_only(path, flags, *others, **options):  # permissions do not hold for root
        if flags & os.O_RDWR:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return real(path, flags, *others, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", read_only)
        assert command(*COMPILE) == (1, "torch-ethos: error: cannot write to out: Read-only file system\n")
    assert contents() == EARLIER


def test_paths_may_have_spaces_and_accents(command, program, monkeypatch):
    (folder := Path("l'été 模型 $x").absolute()).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    model, data = Path("model.pt2").rename(folder / "mô del.pt2"), Path("data.npz").rename(folder / "dön nées.npz")
    flags = ["--calibration", str(data), "-o", str(folder / "ré sultat"), "--dump-ir", str(folder / "ï r")]
    assert command("compile", str(model), *flags) == (0, "")
    assert (folder / "ré sultat/model.pte").read_bytes() == program.pte


# Two at once


def test_two_threads_compile_at_once(program):
    model, before = small_model(), (list(warnings.filters), logging.getLogRecordFactory(), list(logging.root.handlers))
    with ThreadPoolExecutor(2) as pool:
        programs = list(pool.map(lambda _: torch_ethos.compile(model, SAMPLES), range(2)))
    assert [each.pte for each in programs] == [program.pte] * 2
    assert (warnings.filters, logging.getLogRecordFactory(), logging.root.handlers) == before


def test_other_threads_are_still_heard(capfd, recwarn):
    logger = logging.Logger("user")
    logger.addHandler(logging.StreamHandler())

    def speak(word):
        logger.error(f"log {word}")
        warnings.warn(word, stacklevel=1)
        if word == "other":
            os.write(2, b"descriptor\n")

    with no_python_noise(), no_native_output():
        speak("quiet")
        (thread := threading.Thread(target=speak, args=["other"])).start()
        thread.join()
    speak("later")
    assert capfd.readouterr().err == "log other\ndescriptor\nlog later\n"
    assert [str(warning.message) for warning in recwarn] == ["other", "later"]


def save_many(letter):
    for _ in range(30):
        write_all(Path("out"), dict.fromkeys("abcd", letter))


def test_two_processes_never_leave_a_mix_of_their_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(save_many, [b"1", b"2"])
    assert contents() in [{f"out/{name}": letter for name in "abcd"} for letter in (b"1", b"2")]


FRESH_PROCESS = """
import logging, multiprocessing, random, torch, torch_ethos

class Model(torch.nn.Linear):
    def forward(self, x):
        return torch.atan2(super().forward(x), x)  # which stays on the CPU, and is tried in a child process

torch.set_num_threads(2)
model, samples, drawn = Model(64, 64), list(torch.randn(4, 1024, 64)), random.getstate()
build = lambda: torch_ethos.compile(model, samples).pte
first = build()
assert (random.getstate(), logging.root.handlers, torch.get_num_threads()) == (drawn, [], 2)

def work(_):
    return len(build()), torch.get_num_threads()

with multiprocessing.get_context("fork").Pool(2) as pool:
    for size, threads in pool.map_async(work, range(2)).get(90):
        assert abs(size - len(first)) < 256 and threads == 2
"""


def test_a_pools_workers_compile_after_their_parent_has():
    done = subprocess.run([sys.executable, "-c", FRESH_PROCESS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


# The caller's settings


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [
        torch.no_grad,
        lambda: torch.autocast("cpu"),
        lambda: torch.device("meta"),
        lambda: default_dtype(torch.float64),
        lambda: default_dtype(torch.bfloat16),
    ],
    ids=["no_grad", "autocast", "meta", "float64", "bfloat16"],
)
def test_the_callers_modes_do_not_change_the_result(program, setting):
    model, expected = small_model(), program(*SAMPLES[0])
    with setting():
        again = torch_ethos.compile(model, SAMPLES)
        assert torch.equal(again(*SAMPLES[0]), expected)
    assert again.pte == program.pte


def test_a_model_and_data_from_inference_mode_compile_in_it(program):
    with torch.inference_mode():
        assert torch_ethos.compile(small_model(), draws((1, 4), count=8)).pte == program.pte
        assert torch.is_inference_mode_enabled()


def test_a_model_may_rely_on_the_default_dtype():
    with default_dtype(torch.float64):
        check(Net(lambda x, layer: layer(x) @ torch.ones(4, 2), nn.Linear(4, 4)), draws((1, 4), count=36))


def test_the_model_and_the_random_state_stay_as_they_were():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()).train()
    original, samples = copy.deepcopy(model), draws((2, 4), count=8)

    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before = state()
    torch_ethos.compile(model, samples)
    assert state() == before
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
    assert all(module.training for module in model.modules())
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


def test_a_compile_keeps_nothing(program):
    def census():
        gc.collect()
        return len(gc.get_objects()), len(os.listdir("/proc/self/fd")), ir.Context._get_live_count()

    model = small_model()
    torch_ethos.compile(model, SAMPLES)
    objects, *others = census()
    kept = [weakref.ref(x) for x in (model, model[0].weight, torch_ethos.compile(model, SAMPLES))]
    del model
    objects_now, *others_now = census()
    assert [reference() for reference in kept] == [None] * 3
    assert others_now == others
    assert objects_now - objects < 100  # PyTorch's traces alone would be over 300


# Limits


def loop(x, turns):
    for _ in range(turns):
        x = x + 1
    return x


def with_weights(count):
    model = nn.Identity()
    model.weight = nn.Parameter(torch.zeros(1).expand(count))
    return model


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        (with_weights(2**30 + 1), (1,), "1,073,741,825 weights, and the limit is 1,073,741,824"),
        (nn.Upsample(scale_factor=2**14), (1, 1, 2, 2), r"\[1, 1, 32768, 32768\].*limit is 268,435,456"),
        (nn.LSTM(1, 1), (10**6, 1, 1), "1,000,000 steps, and the limit is 10,000"),
        (nn.GRU(1, 1, 2, batch_first=True, bidirectional=True), (1, 2501, 1), "10,004 steps"),
    ],
)
def test_a_model_past_a_limit_is_refused_before_it_is_decomposed(monkeypatch, model, shape, message):
    monkeypatch.setattr("torch_ethos.compiler.decompose", lambda *_, **__: pytest.fail("it went on"))
    with pytest.raises(CompileError, match=message):
        torch_ethos.compile(model, [torch.zeros(shape)])


def test_an_endless_loop_is_stopped_and_exported_programs_have_the_same_limits(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPERATORS", 100)
    monkeypatch.setattr(limits, "MOST_STEPS", 2)
    x = torch.zeros(3, 1, 1)
    for model, message in [
        (Net(lambda x: loop(x, 10**12)), "101 operators or more"),
        (torch.export.export(Net(lambda x: loop(x, 101)), (x,)), "101 operators or more"),
        (torch.export.export(nn.RNN(1, 1), (x,)), "3 steps"),
    ]:
        with pytest.raises(CompileError, match=message):
            torch_ethos.compile(model, [x])
    check(Net(lambda x: loop(x, 90)), draws((1, 4), count=8))


def test_large_real_models_are_within_the_limits():
    limits.check_weights(with_weights(23_000_000))
    with limits.Tally() as tally:
        nn.LSTM(1, 1, 2, bidirectional=True)(torch.zeros(1000, 1, 1))
    assert tally.steps == 4000
