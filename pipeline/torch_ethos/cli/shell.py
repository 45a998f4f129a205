"""What both commands share: how they end, and plugins."""

from __future__ import annotations

import io
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch_ethos.errors import CompileError, RunError

_plugins: list[dict[str, Any]] = []  # a torch.library.Library takes its operators with it when it is collected


def run_command(name: str, command: Callable[[], int]) -> int:
    """Failures that users can act on end with one message, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path need not suit the terminal's encoding
    with _interruptible() as signals:
        try:
            status = command()
            sys.stdout.flush()
            return status
        except BaseException as error:
            if signals or isinstance(error, KeyboardInterrupt):  # a library may have made another error of it
                print(f"{name}: interrupted", file=sys.stderr)
                return 128 + (signals[0] if signals else signal.SIGINT)
            if not isinstance(error, CompileError | RunError | OSError | MemoryError):
                raise
            print(f"{name}: error: {str(error) or 'out of memory'}", file=sys.stderr)
            _drop_unwritable_output()
            return 1


@contextmanager
def _interruptible() -> Iterator[list[int]]:
    """Makes each signal to stop an exception, so that children and temporary files are cleaned up. Lists them."""
    signals: list[int] = []

    def interrupt(number: int, _frame: Any) -> None:
        signals.append(number)
        raise KeyboardInterrupt

    def try_again(lost: Any) -> None:
        """Python drops an exception that is raised in a finalizer."""
        if lost.exc_type is KeyboardInterrupt and signals:
            timer = threading.Timer(0.01, os.kill, (os.getpid(), signals[0]))
            undo.callback(timer.cancel)
            timer.start()
        else:
            report(lost)

    with ExitStack() as undo:
        report, sys.unraisablehook = sys.unraisablehook, try_again
        undo.callback(setattr, sys, "unraisablehook", report)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                undo.callback(signal.signal, number, signal.signal(number, interrupt))
        yield signals


def _drop_unwritable_output() -> None:
    """Python would try again as it exits, and print the error a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def load_plugin(path: str) -> None:
    """Runs the user's Python file, which may define operators, rules and passes."""
    try:
        _plugins.append(runpy.run_path(path, run_name="torch_ethos_plugin"))
    except Exception as error:
        raise CompileError(f"the plugin {path} failed: {type(error).__name__}: {error}") from None
