import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import torch
from torch import nn

import torch_ethos
from torch_ethos.deploy.sources import c_bytes, c_string

EXAMPLE = Path(__file__).parents[1] / "examples" / "firmware"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-Werror"]
AWKWARD = 'a"b\\ */ /* ??/ \n\t7 é模 %s {{x}}\\'


def run(*command, check=True):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def sizes(folder):
    return {k: int(v) for k, v in re.findall(r"#define MODEL_(\w+)_SIZE (\d+)", (folder / "model.h").read_text())}


class Mixed(nn.Module):
    """State, a plain number, CPU kernels with lists and temporary memory, and awkward names."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(200, 200)
        self.register_buffer("total", torch.ones(1, 200))

    def forward(self, gain, x):
        self.total.add_(self.linear(x))
        values, indices = (self.total * gain).topk(40)
        return {AWKWARD: values.sum(), "indices": indices[:, :1]}


@pytest.fixture(scope="module")
def mixed():
    torch.manual_seed(0)
    return torch_ethos.compile(Mixed(), [(2, torch.randn(1, 200)) for _ in range(4)], target="ethos-u85-256")


@pytest.fixture(scope="module")
def saved(mixed, tmp_path_factory):
    mixed.save(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    build = tmp_path_factory.mktemp("a build")
    run("cmake", "-S", EXAMPLE, "-B", build)
    run("cmake", "--build", build)
    return build


def check_pools(build, exact):
    """The header's sizes pass, and smaller ones fail."""
    header = sizes(build / "classifier")
    pools = {name: header[f"{name}_POOL"] for name in ("PLANNED", "TEMP", "METHOD")}
    output = run(build / "firmware").stdout
    assert "self-test passed" in output
    used = int(re.search(r"method pool: (\d+)", output)[1])
    assert used <= pools["METHOD"] <= 1.25 * used + 128
    smaller = {"PLANNED": pools["PLANNED"] - 16, "TEMP": pools["TEMP"] - 1, "METHOD": used - 1}
    for name in exact:
        result = run(build / "firmware", *(pools | {name: smaller[name]}).values(), check=False)
        assert result.returncode == 1 and "failed with error 0x21" in result.stdout, name  # MemoryAllocationFailed


def test_the_example_passes_with_the_headers_pools_and_fails_with_less(example):
    check_pools(example, ["PLANNED", "TEMP", "METHOD"])
    assert "MODEL_CPU_KERNEL_COUNT 0" in (example / "classifier" / "model.h").read_text()
    assert "Compiling the model" not in run("cmake", "--build", example).stdout


def test_the_example_runs_a_model_with_state_and_cpu_kernels(example, mixed):
    mixed(2, torch.randn(1, 200))  # the self-test must start from a fresh state all the same
    mixed.save(example / "classifier")
    run("cmake", "--build", example)
    check_pools(example, ["PLANNED", "METHOD"])


def test_saving_leaves_the_state_alone(mixed, tmp_path):
    x = torch.randn(1, 200)
    mixed.reset()
    first, second = (mixed(2, x)[AWKWARD] for _ in range(2))
    mixed.reset()
    mixed(2, x)
    mixed.save(tmp_path)
    assert mixed(2, x)[AWKWARD] == second != first


def test_saving_removes_the_delegates_of_an_earlier_save_only(mixed, tmp_path):
    for name in ("delegate_7.tosa", "delegate_12.tosa", "delegate_mine.tosa"):
        (tmp_path / name).touch()
    mixed.save(tmp_path)
    expected = {"delegate_mine.tosa", *(f"delegate_{i}.tosa" for i in range(len(mixed.delegates)))}
    assert {path.name for path in tmp_path.glob("*.tosa")} == expected


@pytest.mark.parametrize("language", ["-xc -std=c99", "-xc++ -std=c++11"])
@pytest.mark.parametrize("compiler", ["gcc", "arm-none-eabi-gcc -mcpu=cortex-m55 -ffreestanding"])
def test_the_c_compiles_without_warnings(saved, compiler, language, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"{compiler.split()[0]} is not installed")
    flags = [*compiler.split(), *language.split(), *WARNINGS, "-O2", '-DMODEL_PTE_SECTION=".model"']
    for name in ("model.c", "model_self_test.c"):
        assert not run(*flags, "-c", saved / name, "-o", tmp_path / "model.o").stderr


def test_c_sees_the_same_bytes_and_names_and_notices_a_wrong_output(mixed, saved, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
          const float sum = *(const float*)model_self_test_outputs[0];
          const float close = sum * 1.000001f, far = sum * 1.01f, nan = __builtin_nanf("");
          const int64_t index = *(const int64_t*)model_self_test_outputs[1], other = index + 1;
          printf("%zu%zu%zu", model_self_test_errors(0, &close), model_self_test_errors(0, &far),
                 model_self_test_errors(0, &nan));
          printf("%zu%zu", model_self_test_errors(1, &index), model_self_test_errors(1, &other));
          printf(" %d %s", (int)((uintptr_t)model_pte % 16), model_outputs[0].name);
          fwrite(model_pte, 1, sizeof model_pte, stdout);
        }""")
    run("gcc", "-std=c99", "-I", saved, tmp_path / "main.c", *saved.glob("*.c"), "-o", tmp_path / "main")
    assert "*/" in mixed.outputs[0].name
    assert subprocess.check_output(tmp_path / "main") == f"01101 0 {mixed.outputs[0].name}".encode() + mixed.pte


def test_any_text_survives_as_a_c_string(tmp_path):
    text = AWKWARD + "".join(map(chr, range(1, 300)))
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\nint main(void) {{ fputs({c_string(text)}, stdout); }}\n")
    run("gcc", "-std=c99", *WARNINGS, tmp_path / "main.c", "-o", tmp_path / "main")
    assert subprocess.check_output(tmp_path / "main") == text.encode()


@pytest.mark.parametrize("size", [1, 27, 28, 29, 256])
def test_arrays_of_any_length(size):
    assert list(map(int, re.findall(r"\d+", c_bytes(bytes(range(size)))))) == list(range(size))


def test_cmake_names_a_missing_argument(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(firmware NONE)
        find_package(torch_ethos REQUIRED CONFIG)
        torch_ethos_add_model(net MODEL net.pt2 TARGET ethos-u55-128)""")
    package = run("torch-ethos", "cmake-dir").stdout.strip()
    result = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-Dtorch_ethos_DIR={package}", check=False)
    assert result.returncode and "needs CALIBRATION" in result.stderr


def test_the_header_gives_the_fast_scratch_of_a_dedicated_sram(tmp_path):
    model = nn.Sequential(nn.Conv2d(8, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Conv2d(32, 8, 3))
    program = torch_ethos.compile(
        model.eval(), [torch.randn(1, 8, 24, 24)], target="ethos-u65-256", memory_mode="Dedicated_Sram"
    )
    program.save(tmp_path)
    assert sizes(tmp_path)["FAST_SCRATCH"] == program.delegates[0].fast_scratch > 0
