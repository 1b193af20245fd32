"""A progress bar, in a terminal or a notebook."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from separatrix.display import plain

Update = Callable[[float, str], None]
"""Takes the share that is done, and a few words on where the work stands."""


@contextmanager
def progress_bar(*, shown: bool) -> Iterator[Update]:
    console = Console(stderr=True)
    if not shown:
        yield lambda share, words: None
    elif console.is_jupyter:
        yield _in_notebook()
    else:
        words = TextColumn("{task.description}", markup=False)
        with Progress(
            BarColumn(24), TaskProgressColumn(), TimeElapsedColumn(), words, console=console, redirect_stdout=False
        ) as bar:
            task = bar.add_task("", total=1)
            yield lambda share, words: bar.update(task, completed=share, description=plain(words).plain)


def _in_notebook() -> Update:
    """Rich's own bar needs ipywidgets there. HTML's needs nothing."""
    handle = import_module("IPython.display").display({"text/plain": ""}, raw=True, display_id=True)

    def update(share: float, words: str) -> None:
        bar = f'<progress value="{share:.3f}"></progress> {html.escape(words)}'
        handle.update({"text/html": bar, "text/plain": f"{share:.0%} {words}"}, raw=True)

    return update
