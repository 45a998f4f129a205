"""What both commands share: how they end, and plugins."""

from __future__ import annotations

import runpy
import signal
import sys
from collections.abc import Callable

from torch_ethos.errors import CompileError, RunError


def run_command(name: str, command: Callable[[], int]) -> int:
    """Failures that users can act on end with one message, and no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that children and temporary files are cleaned up
    try:
        return command()
    except (CompileError, RunError, OSError, MemoryError) as error:
        print(f"{name}: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        return 130


def load_plugin(path: str) -> None:
    """Runs the user's Python file, which may define operators, rules and passes."""
    try:
        runpy.run_path(path, run_name="torch_ethos_plugin")
    except Exception as error:
        raise CompileError(f"the plugin {path} failed: {type(error).__name__}: {error}") from None
