"""Keeps the libraries' warnings and logs from users, who can do nothing about them."""

from __future__ import annotations

import ctypes
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def no_python_noise() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


@contextmanager
def no_native_output() -> Iterator[None]:
    """For C++ libraries, which write to the file descriptors themselves."""
    with _lock, open(os.devnull, "wb") as nowhere:
        sys.stdout.flush()
        sys.stderr.flush()
        saved = {number: os.dup(number) for number in (1, 2)}
        try:
            for number in saved:
                os.dup2(nowhere.fileno(), number)
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            for number, copy in saved.items():
                os.dup2(copy, number)
                os.close(copy)
