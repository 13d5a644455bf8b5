"""Inputs that trip NMF solvers, through every entry point and with every kind of loss."""

import tracemalloc
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import divergence
from sklearn.exceptions import ConvergenceWarning

from conefactor import (
    NMF,
    ConefactorWarning,
    InputError,
    MiniBatchNMF,
    factorize,
    non_negative_factorization,
    solve_weights,
)

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
W0, H0 = RNG.random((40, 4)) ** 2, RNG.random((4, 30)) ** 2
X = W0 @ H0 + 0.02 * RNG.random((40, 30))
HOLED = np.where(np.quantile(X, 0.3) < X, X, 0)
for shared in W0, H0, X, HOLED:
    shared.flags.writeable = False

any_beta = pytest.mark.parametrize("beta", [2, 1, 0, 1.5])
positive_beta = pytest.mark.parametrize("beta", [2, 1, 1.5])


class Result(NamedTuple):
    W: np.ndarray
    H: np.ndarray
    error: float  # the root of twice the loss, as reported
    n_iter: int
    dead: list
    redundant: list

    @property
    def model(self):
        return self.W.astype(float) @ self.H.astype(float)


def estimator(kind, k, beta, **options):
    if kind == "NMF":
        return NMF(k, beta_loss=beta, solver="mu", max_iter=1000, **options)
    return MiniBatchNMF(k, beta_loss=beta, batch_size=10, max_iter=1000, **options)


@pytest.fixture(params=["NMF", "MiniBatchNMF"])
def kind(request):
    return request.param


@pytest.fixture(params=["factorize", "NMF", "MiniBatchNMF"])
def fit(request):
    def run(A, beta, k=4, **options):
        if request.param == "factorize":
            f = factorize(A, k, loss=beta, **options)
            error = np.sqrt(2 * f.divergence)
            return Result(f.W, f.H, error, f.n_iter, list(f.dead), list(f.redundant))
        m = estimator(request.param, k, beta, **options)
        W = m.fit_transform(A)
        reported = list(m.dead_components_), list(m.redundant_components_)
        return Result(W, m.components_, m.reconstruction_err_, m.n_iter_, *reported)

    return run


def relative_error(A, model):
    return np.linalg.norm(A - model) / np.linalg.norm(A)


def assert_same_fit(one, other, tolerance=1e-6):
    assert relative_error(one.model, other.model) < tolerance
    assert one.error == pytest.approx(other.error, rel=tolerance)


@any_beta
@pytest.mark.parametrize("scale", [1e3, 1e6, 1e12, 1e-9, 1e-12])
def test_units_change_only_the_scale(fit, beta, scale):
    plain, scaled = fit(X, beta), fit(X * scale, beta)
    assert relative_error(X, plain.model) < 0.02
    assert relative_error(plain.model, scaled.model / scale) < 2e-3
    assert scaled.error == pytest.approx(plain.error * scale ** (beta / 2), rel=0.03)
    assert scaled.dead == []


@any_beta
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-200), ("f8", 1e200)]
)
def test_the_ends_of_a_dtypes_range(fit, beta, dtype, scale):
    found = fit((X * scale).astype(dtype), beta)
    assert found.W.dtype == found.H.dtype == dtype
    assert relative_error(X, found.model / scale) < 0.02


@any_beta
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_error_is_reported_where_its_square_is_out_of_range(kind, beta, scale):
    model = estimator(kind, 4, beta)
    Y = model.fit_transform(X * scale) @ model.components_ / scale
    expected = np.sqrt(2 * divergence(X, Y, beta))
    assert model.reconstruction_err_ / scale ** (beta / 2) == pytest.approx(expected, rel=1e-5)


@positive_beta
def test_zero_rows_and_columns_get_exact_zeros_and_equal_rows_equal_weights(fit, beta):
    A = X.copy()
    A[3] = A[:, 5] = 0
    A[8] = A[7]
    found = fit(A, beta)
    assert not found.W[3].any()
    assert not found.H[:, 5].any()
    assert_allclose(found.W[8], found.W[7], atol=1e-7)
    assert relative_error(A, found.model) < 0.02


@positive_beta
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_all_zeros_give_zeros_at_once_and_say_why(fit, beta, form):
    with pytest.warns(ConefactorWarning, match="X is all zeros"):
        found = fit(form(np.zeros((40, 30))), beta)
    assert not found.W.any()
    assert not found.H.any()
    assert (found.error, found.dead) == (0, [0, 1, 2, 3])
    assert found.n_iter <= 1


@any_beta
@pytest.mark.parametrize("A", [X[:1], X[:, :1], X[:1, :1]], ids=["row", "column", "entry"])
def test_one_row_or_column_is_fitted_exactly_without_a_warning(fit, beta, A):
    found = fit(A, beta, k=1)
    assert relative_error(A, found.model) < 1e-6
    assert found.n_iter < 20


@any_beta
@pytest.mark.filterwarnings("ignore::conefactor.ConefactorWarning")
def test_k_above_the_shorter_side(fit, beta):
    A = X[:, :3]
    assert relative_error(A, fit(A, beta, k=5).model) < 1e-3
    with pytest.raises(InputError, match=r"can only be used when .* shape \(40, 3\)"):
        fit(A, beta, k=5, init="nndsvda")


@positive_beta
@pytest.mark.filterwarnings("ignore::conefactor.ConefactorWarning")
def test_components_beyond_the_true_rank_are_reported(fit, beta):
    assert fit(X, beta).redundant == []
    with warnings.catch_warnings(action="ignore"):  # surplus components creep through the noise
        found = fit(X, beta, k=7)
    assert 2 <= len(found.redundant + found.dead) <= 3


@any_beta
def test_a_constant_matrix_reports_its_surplus(fit, beta):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fit(np.full((40, 30), 3.0), beta, k=3)
    assert_allclose(found.model, 3, rtol=1e-4)
    assert len(found.dead + found.redundant) == 2
    told = [str(w.message).partition(":")[0] for w in caught]
    assert told == [f"{len(found.dead)} of 3 components are zero"] * bool(found.dead)


@pytest.mark.parametrize(("beta", "alpha"), [(2, 0.15), (2, 100), (1.5, 1e4)])
def test_components_that_a_penalty_kills_are_counted(kind, beta, alpha):
    model = estimator(kind, 4, beta, alpha_W=alpha, l1_ratio=1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        W = model.fit_transform(X)
    dead = np.flatnonzero(~(W.any(axis=0) & model.components_.any(axis=1)))
    assert_array_equal(model.dead_components_, dead)
    assert len(dead) > 0 or beta != 2  # elsewhere the loss is infinitely steep at zero
    told = [str(w.message).partition(":")[0] for w in caught]
    assert told == [f"{len(dead)} of 4 components are zero"] * bool(len(dead))
    assert not model.transform(X)[:, dead].any()


@any_beta
def test_a_dead_component_in_the_start_is_revived(kind, beta):
    W, H = W0.copy(), H0.copy()
    W[:, 2] = H[2] = 0
    model = estimator(kind, 4, beta, init="custom")
    assert relative_error(X, model.fit_transform(X, W=W, H=H) @ model.components_) < 0.02


def _started(A, **options):
    return MiniBatchNMF(4, **options).partial_fit(A)


ENTRY_POINTS = {
    "factorize": lambda A, beta: factorize(A, 4, loss=beta).W,
    "solve_weights": lambda A, beta: solve_weights(A, H0, loss=beta),
    "fit": lambda A, beta: estimator("NMF", 4, beta).fit_transform(A),
    "custom init": lambda A, beta: estimator("NMF", 4, beta, init="custom").fit_transform(
        A, W=W0, H=H0
    ),
    "fixed H": lambda A, beta: non_negative_factorization(
        A, H=H0, update_H=False, solver="mu", beta_loss=beta
    )[0],
    "transform": lambda A, beta: estimator("NMF", 4, beta).fit(X).transform(A),
    "minibatch fit": lambda A, beta: estimator("MiniBatchNMF", 4, beta).fit_transform(A),
    "minibatch transform": lambda A, beta: _started(X, beta_loss=beta).transform(A),
    "first partial_fit": lambda A, beta: _started(A, beta_loss=beta).components_,
    "later partial_fit": lambda A, beta: _started(X, beta_loss=beta).partial_fit(A).components_,
}
any_entry = pytest.mark.parametrize("enter", ENTRY_POINTS.values(), ids=ENTRY_POINTS)


def with_entry(value):
    A = X.copy()
    A[14, 2] = value
    return A


@any_entry
@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
def test_bad_entries_are_refused_with_their_place(enter, beta, form):
    for value, fact in (np.nan, "NaN"), (np.inf, "infinity"), (-0.2, "1 negative entry.* -0.2"):
        with pytest.raises(InputError, match=f"{fact}.*row 14, column 2"):
            enter(form(with_entry(value)), beta)


@any_entry
@pytest.mark.parametrize("beta", [2, 1])
def test_a_negative_rounding_error_is_read_as_zero(enter, beta):
    A = with_entry(-1e-17)
    with pytest.warns(ConefactorWarning, match="-1e-17 at row 14, column 2") as caught:
        result = enter(A, beta)
    assert len(caught) == 1
    assert A[14, 2] == -1e-17
    assert_array_equal(result, enter(with_entry(0), beta))


@any_entry
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_zeros_are_refused_where_the_loss_is_infinite(enter, form):
    with pytest.raises(InputError, match="When beta_loss <= 0 and X contains zeros"):
        enter(form(HOLED), 0)


@any_beta
def test_a_mask_is_honoured_and_nan_is_left_out_on_request(fit, beta):
    hidden = np.random.default_rng(1).random(X.shape) < 0.1
    masked = fit(np.ma.masked_array(np.where(hidden, 1e3, X), hidden), beta)
    assert relative_error(X, masked.model) < 0.03
    assert_same_fit(masked, fit(np.where(hidden, np.nan, X), beta, missing="nan"))


@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("dtype", ["i8", "u1", "?", "f2", "g", "O", ">f4"])
def test_other_dtypes_give_float64(fit, beta, dtype):
    A = np.round(X * 4).astype(dtype)
    found = fit(A, beta)
    assert found.W.dtype == found.H.dtype == np.float64
    assert_same_fit(found, fit(A.astype(np.float64), beta))


def test_complex_numbers_are_refused(fit):
    with pytest.raises(InputError, match="Complex data not supported"):
        fit(X + 1j, 2)


@any_beta
def test_memory_layout_changes_nothing(fit, beta, tmp_path):
    np.save(tmp_path / "X.npy", X)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    plain = fit(X.copy(), beta)
    for A in X, np.load(tmp_path / "X.npy", mmap_mode="r"), strided, np.asfortranarray(X):
        assert_same_fit(fit(A, beta), plain)


@pytest.mark.parametrize(("beta", "copies"), [(2, 0.9), (1, 1.5)])  # the start for KL takes one
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_memmap_is_read_in_place(fit, beta, copies, dtype, tmp_path):
    np.save(tmp_path / "X.npy", np.tile(X, (15, 30)).astype(dtype))
    A = np.load(tmp_path / "X.npy", mmap_mode="r")
    fit(A, beta, tol=0.01)  # compiling takes memory too
    tracemalloc.start()
    try:
        fit(A, beta, tol=0.01)
        assert tracemalloc.get_traced_memory()[1] < copies * A.nbytes
    finally:
        tracemalloc.stop()


def _untidy(A):
    """CSR with every entry split in two, in falling order, and with read-only arrays."""
    csr = sp.csr_array(A[:, ::-1])
    arrays = np.repeat(csr.data / 2, 2), np.repeat(A.shape[1] - 1 - csr.indices, 2), 2 * csr.indptr
    for array in arrays:
        array.flags.writeable = False
    return sp.csr_array(arrays, A.shape)


def _stored_zeros(A):
    csr = sp.csr_array(A + 1)
    csr.data = A.ravel().copy()
    return csr


def _wide_indices(A):
    csr = sp.csr_array(A)
    csr.indices, csr.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    return csr


@positive_beta
@pytest.mark.parametrize(
    "form", [sp.csr_matrix, sp.csc_array, sp.coo_array, _wide_indices, _untidy, _stored_zeros]
)
def test_every_sparse_form_gives_the_dense_fit_and_stays_as_it_was(fit, beta, form):
    A = form(HOLED)
    before = A.data.copy()
    found = fit(A, beta)
    assert_array_equal(A.data, before)
    assert_same_fit(found, fit(HOLED, beta), 1e-4)
    assert found.error**2 / 2 == pytest.approx(divergence(HOLED, found.model, beta), rel=1e-6)


@positive_beta
def test_an_exact_sparse_fit_reports_a_tiny_error(fit, beta):
    rng = np.random.default_rng(2)
    for _ in range(10):
        A = np.outer(*(rng.random(n) * (rng.random(n) < 0.6) for n in (40, 30)))
        assert 0 <= fit(sp.csr_array(A), beta, k=1).error < 1e-3


@any_beta
@pytest.mark.parametrize("alpha", [0, 0.001])
def test_transform_agrees_with_the_fit_whatever_the_batch(kind, beta, alpha):
    model = estimator(kind, 4, beta, alpha_W=alpha, l1_ratio=0.5)
    W = model.fit_transform(X)
    assert relative_error(W, model.transform(X)) < 1e-6
    assert relative_error(W[5:6], model.transform(X[5:6])) < 1e-6


@any_beta
@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
def test_transform_takes_another_dtype_than_the_fit(kind, beta, fitted, given):
    model = estimator(kind, 4, beta).fit(X.astype(fitted))
    W = model.transform(X.astype(given))
    assert W.dtype == given
    assert relative_error(X, W @ model.components_) < 0.02


@any_beta
def test_the_iteration_limit_warns_with_the_distance_from_tol(kind, beta):
    model = estimator(kind, 4, beta).set_params(max_iter=3)
    with pytest.warns(
        ConvergenceWarning, match=r"iterations 3 reached.*falling by .*tol is 0.0001"
    ):
        model.fit(X)
    assert model.n_iter_ == 3
    assert model.set_params(tol=0).fit(X).n_iter_ == 3


@any_beta
def test_own_factors_are_left_alone_and_may_be_lists(kind, beta):
    W, H = W0.copy(), H0.copy()
    model = estimator(kind, "auto", beta, init="custom")
    from_arrays = model.fit_transform(X, W=W, H=H)
    factorize(X, 4, loss=beta, init=(W, H))
    MiniBatchNMF(beta_loss=beta, init="custom").partial_fit(X, W=W, H=H).partial_fit(X)
    assert_array_equal(W, W0)
    assert_array_equal(H, H0)
    assert_array_equal(model.fit_transform(X, W=W.tolist(), H=H.tolist()), from_arrays)


@pytest.mark.parametrize(
    ("given", "absent"), [({}, "no W and no H"), ({"W": W0}, "no H"), ({"H": H0}, "no W")]
)
def test_a_custom_init_names_what_is_missing(kind, given, absent):
    with pytest.raises(InputError, match=f"you passed {absent}[.]"):
        estimator(kind, 4, 2, init="custom").fit(X, **given)
