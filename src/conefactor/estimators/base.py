"""What all our estimators share: tags, feature names, ``transform`` and its inverse.

X is checked once, by ``prepare``. scikit-learn looks only at its column names.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.fit import options
from conefactor.fit.solve_weights import solve_weights
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input.checks import NEGATIVE_ADVICE
from conefactor.matrix.input.table import Names, as_table
from conefactor.matrix.prepare import Prepared, prepare

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class ConeEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer whose ``components_`` span a cone, and which gives each sample's weights.

    A subclass's ``fit`` reads X with ``_prepare(X, reset=True)``, inside ``_undone_on_error``, and
    ends with ``_keep(H)``. It overrides ``_weights`` if they are not plain nonnegative least
    squares.
    """

    _streams = False  # whether a large file may stay on disk, and be read block by block

    components_: Array

    def transform(self, X: object) -> Array:
        """The best weights W >= 0 for X ≈ W ``components_``; samples x k, each row on its own."""
        self._check_fitted()
        with all_cores():
            return self._weights(self._prepare(X, reset=False))

    def inverse_transform(self, X: Array) -> Array:
        """The samples that weights stand for: X, samples x k, times ``components_``."""
        self._check_fitted()
        k = len(self.components_)
        if np.shape(X)[-1:] != (k,):
            raise InputError(
                f"X has shape {np.shape(X)}, but {type(self).__name__} has {k} components. Pass "
                "what transform gave, with one column a component."
            )
        return X @ self.components_

    def _weights(self, data: Prepared) -> Array:
        return solve_weights(data, self.components_)

    def _prepare(self, X: object, *, reset: bool, repeated: bool = False) -> Prepared:
        """X, checked. Its features are noted if ``reset``, and otherwise must be those noted.

        Either of the two flags makes X ready for many passes.
        """
        # scikit-learn reads a frame's names itself.
        known = isinstance(X, Prepared) or hasattr(X, "columns")
        table = None if known else as_table(X)
        has_names = table.column_names if table else not isinstance(X, Prepared)
        if has_names or hasattr(self, "feature_names_in_"):
            named = _with_columns(X, table.column_names) if table else X
            validate_data(self, named, reset=reset, skip_check_array=True, ensure_2d=False)
        missing = getattr(self, "missing", None)
        try:
            data = prepare(
                table or X,
                missing=missing,
                negatives=getattr(self, "negatives", None),
                repeated=reset or repeated,
                streamed=self._streams,
            )
        except InputError as error:
            if NEGATIVE_ADVICE in str(error) and not hasattr(self, "negatives"):
                error.args = (f"{error} Both are options of factorize.",)
            raise
        n = data.matrix.shape[1]
        if reset:
            self.n_features_in_ = n
        elif n != self.n_features_in_:
            raise InputError(
                f"X has {n} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that it was fitted on."
            )
        return data

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        """Or a refit that fails would leave the old components with the new features."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _keep(self, H: Array) -> None:
        self.components_ = H
        self.n_components_ = len(H)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = getattr(self, "negatives", None) is None
        tags.input_tags.allow_nan = getattr(self, "missing", None) == "nan"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _with_columns(X: object, names: Names) -> object:
    """X; or, for labelled data that scikit-learn does not know, an empty frame with its labels."""
    if not names or len(set(names)) < len(names):
        return X
    import pandas as pd

    return pd.DataFrame(np.empty((0, len(names))), columns=list(names))


def seed_of(random_state: object) -> int:
    """A seed from scikit-learn's ``random_state``, or from a Generator. None draws a fresh one.

    As there, None draws from NumPy's global state, so that ``np.random.seed`` governs it.
    """
    if random_state is None or random_state is np.random:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    try:
        return options.seed(random_state)
    except InputError:
        raise InputError(
            f"random_state is {random_state!r}; it must be None, a whole number of at least 0, a "
            "RandomState or a Generator."
        ) from None
