"""Arguments and options that several commands share.

A parameter of the type ``Model``, ``Run`` or ``Reader`` gives a command an option for each field.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conefactor.cli.advice import advised
from conefactor.cli.console import note
from conefactor.errors import FileError
from conefactor.files.labelled import LabelledMatrix

MatrixFile = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="The matrix, one sample a row: CSV, TSV, xlsx, Parquet, Feather, .npy, .npz, .mtx, "
        ".mat, .rds, .h5, .h5ad, Zarr, 10x, GCT, GEO, featureCounts, MaxQuant, ENVI, TIFF, "
        "svmlight, LDA-C or UCI.",
    ),
]
Output = Annotated[
    Path, Option("-o", "--output", metavar="DIR", help="The folder for the results.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Missing = Annotated[
    str | None,
    Option(help="nan: empty cells are unknown. zeros: only nonzero entries are known."),
]
Weights = Annotated[
    Path | None, Option(help="A file laid out like FILE, with each entry's weight.")
]
Uncertainty = Annotated[
    Path | None, Option(help="A file laid out like FILE, with each entry's standard deviation.")
]
Negatives = Annotated[
    str | None, Option(help="fit: keep negative noise, under least squares. clip: set it to zero.")
]
Column = Annotated[
    str | None, Option(help="Texts: the column or key that holds them; by default, the wordiest.")
]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Seed = Annotated[int, Option(help="Seeds every random choice.")]


@dataclasses.dataclass(frozen=True)
class Model:
    """What a fit minimises, and by which rule."""

    loss: Annotated[
        str | None,
        Option(
            help="frobenius (unless a preset chooses), kl (counts), nb (overdispersed counts), "
            "is (audio power), huber (outliers), or a beta."
        ),
    ] = None
    loss_parameter: Annotated[
        float | None, Option(help="The size of nb or the threshold of huber; else estimated.")
    ] = None
    missing: Missing = None
    shrink: Annotated[
        bool, Option(help="Draw a fit with missing entries towards the mean row and column.")
    ] = True
    weights: Weights = None
    uncertainty: Uncertainty = None
    negatives: Negatives = None
    fixed: Annotated[
        Path | None, Option(help="A file of known components to hold fixed; -k counts them.")
    ] = None
    l1_w: Annotated[float, Option(min=0, help="L1 penalty on W, for sparse weights.")] = 0
    l1_h: Annotated[float, Option(min=0, help="L1 penalty on H, for sparse parts.")] = 0
    l2_w: Annotated[float, Option(min=0, help="L2 penalty on W.")] = 0
    l2_h: Annotated[float, Option(min=0, help="L2 penalty on H.")] = 0
    on_w: Annotated[
        list[str] | None,
        Option(
            metavar="TERM",
            help="sum-to-one, unimodal[:RUNS], smooth:STRENGTH[:GRAPH FILE], "
            "sparse:STRENGTH or min-volume[:STRENGTH]. Repeat it for several.",
        ),
    ] = None
    on_h: Annotated[list[str] | None, Option(metavar="TERM", help="As --on-w, for H.")] = None
    method: Annotated[
        str | None,
        Option(help="hals, anls, cd, mu, newton or projected; for spectra, anchors or min-volume."),
    ] = None


@dataclasses.dataclass(frozen=True)
class Run:
    """From which seed a fit runs, for how long, and where."""

    seed: Seed = 0
    tol: Annotated[float | None, Option(help="Smaller is slower and closer.")] = None
    max_iter: Annotated[int | None, Option(help="The most iterations of a fit.")] = None
    time_limit: Annotated[float | None, Option(min=0, help="Stop after so many seconds.")] = None
    device: Annotated[str | None, Option(help="cpu or cuda.")] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Compute on this Dask cluster.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Reader:
    """How to read FILE."""

    transpose: Annotated[
        bool, Option("--transpose", help="Swap the rows and columns that were read.")
    ] = False
    layer: Annotated[str | None, Option(help=".h5ad: a layer, or raw. 10x: a feature type.")] = None
    sheet: Annotated[str | None, Option(help="Spreadsheets: the sheet's name.")] = None
    variable: Annotated[str | None, Option(help=".mat, .npz, .h5, .RData, Zarr: an array.")] = None
    separator: Annotated[
        str | None, Option(help="Tables: the character between cells, or tab, or space.")
    ] = None
    decimal: Annotated[str | None, Option(help="Tables: the decimal mark, . or ,")] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Tables: whether a row names the columns."),
    ] = None
    label_columns: Annotated[
        int | None, Option(min=0, help="Tables: how many leading columns name the rows.")
    ] = None
    long: Annotated[
        str | None,
        Option(
            metavar="ROW,COLUMN,VALUE",
            help="Tables with a line for each entry; or no. A+B joins two columns.",
        ),
    ] = None
    skip_rows: Annotated[int, Option(min=0, help="Tables: lines to skip at the top.")] = 0
    encoding: Annotated[str | None, Option(help="Tables: the text's encoding.")] = None
    on_disk: Annotated[
        bool | None,
        Option(help=".npy, .h5, .h5ad, Zarr: read in blocks; the default for large files."),
    ] = None

    def read(self, path: Path) -> LabelledMatrix:
        """Read a matrix of numbers, and say what was found."""
        from conefactor.files.reading import read_matrix

        return _announced(read_matrix(path, **dataclasses.asdict(self)))

    def read_alike(self, path: Path) -> LabelledMatrix:
        """Read a file that is laid out as FILE is. It gets FILE's options if it needs any."""
        from conefactor.files.reading import read_matrix

        try:
            return read_matrix(path, transpose=self.transpose, on_disk=False)
        except FileError:
            return read_matrix(path, **dataclasses.asdict(dataclasses.replace(self, on_disk=False)))

    def whole(self) -> "Reader":
        """For a command that needs all of the matrix in memory."""
        if self.on_disk:
            note("This command loads the whole matrix; --on-disk is for fit, select and transform.")
        return dataclasses.replace(self, on_disk=False)

    def read_exact(self, path: Path) -> LabelledMatrix:
        """Read a matrix whose cells, if it is a table, stay exact text; and say what was found."""
        from conefactor.files.reading import read_exact

        return _announced(read_exact(path, **dataclasses.asdict(self.whole())))


def read_other(path: Path) -> LabelledMatrix:
    """Read a further file of a command, to which FILE's options do not apply."""
    from conefactor.files.reading import read_matrix

    try:
        return read_matrix(path, on_disk=False)
    except FileError as error:
        raise FileError(advised(str(error), ())) from error


def _announced(matrix: LabelledMatrix) -> LabelledMatrix:
    note(f"Read {matrix.description}")
    return matrix


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """``command`` with each group of options spelt out in its place, and the reader's last."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    groups = {p.name: p.annotation for p in own if p.annotation in (Model, Run, Reader)}

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        for name, group in groups.items():
            fields = dataclasses.fields(group)
            arguments[name] = group(**{field.name: arguments.pop(field.name) for field in fields})
        command(**arguments)

    parameters = []
    for p in sorted(own, key=lambda p: p.annotation is Reader):
        spelt = inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        parameters += [option.replace(kind=p.KEYWORD_ONLY) for option in spelt]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
