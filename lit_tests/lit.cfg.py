"""Run with `lit lit_tests`. `--param=output=DIR` keeps the tests' temporary files in DIR."""

# ruff: noqa: F821  (lit provides `config` and `lit_config`)

import atexit
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

import lit.formats

config.name = "torch-ethos"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = lit_config.params.get("output")
if not config.test_exec_root:
    config.test_exec_root = tempfile.mkdtemp(prefix="torch-ethos-lit-")
    atexit.register(shutil.rmtree, config.test_exec_root)

config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), config.environment["PATH"]])
config.environment["OMP_NUM_THREADS"] = "1"  # lit runs tests side by side
