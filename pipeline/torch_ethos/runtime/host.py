"""Runs a `.pte` in the real ExecuTorch runtime, with the host backend in the NPU's place."""

from __future__ import annotations

import ctypes
import hashlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from torch import Tensor

from torch_ethos.blob import Blob
from torch_ethos.errors import RunError
from torch_ethos.interface import as_tensor
from torch_ethos.quiet import no_native_output, no_python_noise

Compute = Callable[[Blob, Sequence[np.ndarray]], Sequence[np.ndarray]]  # from a delegate's inputs to its outputs

_SOURCE = Path(__file__).with_name("host_backend")
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t)
_running = threading.Lock()  # the backend has one callback


@cache
def _library() -> ctypes.CDLL:
    """Builds the backend on first use, for this ExecuTorch, and keeps it in the user's cache."""
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCE.iterdir()) if path.is_file())
    key = hashlib.sha256(sources + f"{version('executorch')} {sys.prefix}".encode()).hexdigest()[:16]
    library = platformdirs.user_cache_path("torch-ethos", ensure_exists=True) / f"host_backend_{key}.so"
    if not library.exists():
        cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            try:
                configure = ["-S", str(_SOURCE), "-B", folder, f"-DPython_EXECUTABLE={sys.executable}"]
                for arguments in (configure, ["--build", folder]):
                    subprocess.run([cmake, *arguments], check=True, capture_output=True, text=True)
            except (OSError, subprocess.CalledProcessError) as error:
                raise RunError(
                    "running a .pte here needs a C++17 compiler and CMake 3.28, which the `host` extra installs. "
                    f"The build said: {getattr(error, 'stderr', error)}"
                ) from None
            next(Path(folder).glob("libethos_host_backend.*")).replace(library)
    return ctypes.CDLL(str(library))


class HostRuntime:
    """A loaded `.pte`. It keeps the model's state between calls."""

    def __init__(self, pte: bytes, compute: Compute, orders: Mapping[int, Sequence[int]] | None = None) -> None:
        """`orders` says, by an input's position, in which order its axes lie in memory."""
        self._orders = orders or {}
        with no_python_noise():
            import executorch.kernels.quantized  # noqa: F401
            from executorch.runtime import Runtime

        self._compute, self._callback = compute, _CALLBACK(self._run_delegate)
        self._failure: BaseException | None = None
        with _running:
            self._register()
            self._program = self._checked(lambda: Runtime.get().load_program(pte))
            self._method = self._checked(lambda: self._program.load_method("forward"))

    def __call__(self, *inputs: Any) -> list[Any]:
        """The `.pte`'s own interface: inputs and outputs are flat lists."""
        plain = [as_tensor(x) if isinstance(x, Tensor | np.ndarray) else x for x in inputs]
        for at, order in self._orders.items():
            if at < len(plain) and isinstance(plain[at], Tensor):
                plain[at] = plain[at].permute(tuple(order)).contiguous().permute(np.argsort(order).tolist())
        with _running:
            self._register()
            return list(self._checked(lambda: self._method.execute(plain)))

    def _register(self) -> None:
        if _library().ethos_host_register(self._callback):
            raise RunError("another EthosUBackend is registered in this process")

    def _checked(self, action: Callable[[], Any]) -> Any:
        try:
            with no_native_output():
                return action()
        except (RuntimeError, ValueError) as error:
            failure, self._failure = self._failure, None
            raise failure or RunError(f"ExecuTorch cannot run this .pte: {error}") from None

    def _run_delegate(self, data: int, data_size: int, memory: int, memory_size: int) -> int:
        try:
            blob = Blob.unpack(ctypes.string_at(data, data_size))
            scratch = np.ctypeslib.as_array((ctypes.c_uint8 * memory_size).from_address(memory))
            inputs = [
                scratch[p.offset : p.offset + p.size].view(f"int{8 * p.element_size}").copy() for p in blob.inputs
            ]
            for port, output in zip(blob.outputs, self._compute(blob, inputs), strict=True):
                scratch[port.offset : port.offset + port.size] = np.frombuffer(output.tobytes(), np.uint8)
        except BaseException as error:  # it cannot pass through C++
            self._failure = error
            return 1
        return 0
