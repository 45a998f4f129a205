"""Keeps the libraries' warnings and logs from users, who can do nothing about them.

What the user's other threads print, log or warn of meanwhile still gets through.
"""

from __future__ import annotations

import ctypes
import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_python_lock, _native_lock = threading.RLock(), threading.RLock()
_quiet_threads: list[int] = []
_filters = ExitStack()  # the first thread to come installs them, and the last to go removes them

for _lock in (_native_lock, _python_lock):  # a child must not inherit a lock that another thread holds
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

_libc = ctypes.CDLL(None)
_libc.fopen.restype = ctypes.c_void_p
_STREAMS = [ctypes.c_void_p.in_dll(_libc, name) for name in ("stdout", "stderr")]
_NOWHERE = _libc.fopen(os.devnull.encode(), b"we")


class _AnyInQuietThread(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return threading.get_ident() in _quiet_threads


class _Noise(Warning, metaclass=_AnyInQuietThread):
    """As a filter's category, it matches every warning of a quiet thread and none of another."""


@contextmanager
def _filtered() -> Iterator[None]:
    make_record = logging.getLogRecordFactory()

    def demoted_if_quiet(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if threading.get_ident() in _quiet_threads:
            record.levelno = logging.NOTSET - 1  # below every handler's level
        return record

    with warnings.catch_warnings(action="ignore", category=_Noise), ExitStack() as undo:
        logging.setLogRecordFactory(demoted_if_quiet)
        undo.callback(logging.setLogRecordFactory, make_record)
        if logging.lastResort and not logging.root.handlers:  # or `logging.info` would configure the user's logging
            logging.root.addHandler(logging.lastResort)
            undo.callback(logging.root.removeHandler, logging.lastResort)
        yield


@contextmanager
def no_python_noise() -> Iterator[None]:
    with _python_lock:
        if not _quiet_threads:
            _filters.enter_context(_filtered())
        _quiet_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _python_lock:
            _quiet_threads.remove(threading.get_ident())
            if not _quiet_threads:
                _filters.close()


@contextmanager
def no_native_output() -> Iterator[None]:
    """For native libraries, one call at a time. It swaps C's streams, as Python shares the file descriptors."""
    with _native_lock:
        saved = [stream.value for stream in _STREAMS]
        try:
            for stream in _STREAMS:
                stream.value = _NOWHERE
            yield
        finally:
            for stream, value in zip(_STREAMS, saved, strict=True):
                stream.value = value
