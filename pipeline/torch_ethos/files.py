"""Writing several files so that a failure leaves the earlier ones as they were."""

from __future__ import annotations

import errno
import fcntl
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


def check_writable(folder: Path) -> None:
    """Raises now what `write_all` would raise after the work. It leaves nothing behind."""
    with _naming(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\0")


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """A failed write names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        named = type(error)(f"cannot write to {folder}: {error.strerror or error}")
        named.errno = error.errno
        raise named from None


def write_all(folder: Path, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
    """Other files in the folder stay, but for those that match a pattern in `outdated`."""
    with _naming(folder):
        _write_all(folder, files, outdated)


def _write_all(folder: Path, files: Mapping[str, bytes], outdated: Iterable[str]) -> None:
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".torch-ethos-") as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            old.mkdir()
            for name, content in files.items():
                (new / name).write_bytes(content)
            with _locked(folder):
                _swap(folder, new, old, {*files, *(path.name for pattern in outdated for path in folder.glob(pattern))})
    except BaseException:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """So that two writers cannot leave a mix of their files."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _swap(folder: Path, new: Path, old: Path, names: set[str]) -> None:
    if blocked := [name for name in names if (folder / name).is_dir()]:
        raise IsADirectoryError(errno.EISDIR, f"{blocked[0]} is a directory")
    coming = set(os.listdir(new))
    try:
        for name in names:
            with suppress(FileNotFoundError):
                (folder / name).replace(old / name)
        for name in coming:
            (new / name).replace(folder / name)
    except BaseException:
        for name in coming - set(os.listdir(new)):
            (folder / name).unlink()
        for name in os.listdir(old):
            (old / name).replace(folder / name)
        raise
