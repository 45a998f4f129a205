"""A progress bar on a terminal's stderr. It leaves nothing behind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def progress_bar(steps: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with each step's name as it starts."""
    console = Console(stderr=True)
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,  # the user's prints stay where they were going
        redirect_stderr=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=steps)
        yield lambda name: bar.update(task, description=name, advance=1)
