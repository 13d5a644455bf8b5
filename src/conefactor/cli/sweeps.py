"""What commands that run many fits share: checkpoints, progress, and the table of ks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conefactor.cli.console import note, progress, say
from conefactor.files.labelled import LabelledMatrix

if TYPE_CHECKING:
    from conefactor.selection.result import RankSelection


@contextmanager
def resumable(output: Path) -> Iterator[Path]:
    """Give a folder for checkpoints, which goes on success. Enter it before ``output_folder``."""
    folder = output / ".checkpoints"
    try:
        yield folder
    except KeyboardInterrupt:
        if any(folder.glob("checkpoint-*.npz")):
            note("The finished fits are saved. Run the same command again to resume.")
        raise
    with suppress(OSError):
        for path in [*folder.glob("checkpoint-*.npz"), *folder.glob(".unfinished-*.npz")]:
            path.unlink()
        folder.rmdir()


@contextmanager
def counting_fits(title: str) -> Iterator[Callable[[int, int], None]]:
    """Give a ``progress`` for ``select_rank`` or ``consensus``."""
    with progress(title) as show:
        yield lambda done, planned: show(f"{done:,} of {planned:,} fits")


def compare_ks(
    matrix: LabelledMatrix, ks: list[int] | None, checkpoints: Path, options: dict[str, Any]
) -> "RankSelection":
    from conefactor.selection.rank import select_rank

    with counting_fits("Choosing k") as show:
        return select_rank(matrix, ks, checkpoint=checkpoints, progress=show, **options)


def show_selection(selection: "RankSelection") -> None:
    """Print the table, the choice and the reason."""
    rows = selection.cells()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    say(f"\nRecommended: k={selection.best}. {selection.reason}")
