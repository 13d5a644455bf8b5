"""``conefactor demo``"""

from importlib.util import find_spec
from pathlib import Path

from conefactor.cli.console import progress, say
from conefactor.cli.fit_results import RESULT_FILES, show_fit, write_fit, write_page
from conefactor.cli.options import NoReport, Output, Overwrite
from conefactor.cli.output import output_folder
from conefactor.files.labelled import LabelledMatrix

_PARTS = 16
_SHAPE = (8, 8)


def command(
    output: Output = Path("conefactor-demo"),
    overwrite: Overwrite = False,
    no_report: NoReport = False,
) -> None:
    """Find the strokes that handwritten digits are made of, and draw them."""
    with output_folder(output, RESULT_FILES, overwrite=overwrite) as folder:
        import numpy as np

        from conefactor.fit.factorize import factorize
        from conefactor.report.images import save_parts

        X = np.loadtxt(_digits_file(), delimiter=",")[:, :-1]  # the last column is the digit
        source = f"{len(X):,} handwritten digits of 8 x 8 pixels, as scikit-learn ships them"
        say(f"Looking for {_PARTS} parts in {source}.")
        with progress("Fitting (the first run also compiles)"):
            fit = factorize(X, _PARTS)
        write_fit(folder, fit, source)
        save_parts(folder / "parts.png", fit.H, _SHAPE)
        if not no_report:
            digits = LabelledMatrix(X, description=source)
            write_page(folder, "Handwritten digits", digits, fit, shape=_SHAPE)
    show_fit(fit, output)
    say(f"Every digit is close to a sum of the strokes in {output / 'parts.png'}")


def _digits_file() -> Path:
    """Found without importing scikit-learn, which would take longer than the rest of the demo."""
    package = find_spec("sklearn")
    return Path(str(package and package.origin)).parent / "datasets" / "data" / "digits.csv.gz"
