"""Every row of the table of storages: the fit is the in-memory one, or it is refused unread."""

import itertools
import os
import signal
from pathlib import Path

import anndata
import dask.array
import distributed
import h5py
import numpy as np
import pytest
import scipy.sparse
import zarr
from reference import Counted, counts, divergence
from typer.testing import CliRunner

from conefactor import (
    NMF,
    ConefactorWarning,
    InputError,
    consensus,
    factorize,
    load_factorization,
    select_rank,
    solve_weights,
)
from conefactor.cli.app import build_app
from conefactor.files import limits
from conefactor.matrix.input import lazy
from conefactor.matrix.prepare import prepare
from conefactor.matrix.storage import support
from conefactor.selection import placement

X = counts(700, 60, 4, mean=2) * np.linspace(0.1, 30, 700)[:, None]
X[200:400] = 0  # so that a whole block is empty


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(lazy, "LOADED_WHOLE", 1000)
    monkeypatch.setattr(lazy, "BLOCK", 1000)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


def as_npy(values, folder):
    np.save(folder / "X.npy", values)
    return np.load(folder / "X.npy", mmap_mode="r")


def as_hdf5(values, folder):
    with h5py.File(folder / "X.h5", "w") as file:
        file.create_dataset("X", data=values, chunks=(50, 20))
    return h5py.File(folder / "X.h5")["X"]


def as_zarr(values, folder):
    zarr.open_array(folder / "X.zarr", mode="w", shape=values.shape, chunks=(90, 60), dtype=float)[
        :
    ] = values
    return zarr.open_array(folder / "X.zarr", mode="r")


def as_h5ad(values, folder, form=scipy.sparse.csr_matrix):
    anndata.AnnData(form(values)).write_h5ad(folder / "X.h5ad")
    return anndata.read_h5ad(folder / "X.h5ad", backed="r")


def as_dask(values, _):
    return dask.array.from_array(values, chunks=(200, 25))


def as_sparse_dask(values, _):
    return dask.array.from_array(values, chunks=(200, -1)).map_blocks(scipy.sparse.csr_matrix)


SOURCES = {"disk": [as_npy, as_hdf5, as_zarr, as_h5ad], "dask": [as_dask, as_sparse_dask]}
CASES = [
    (storage, source, beta, missing)
    for storage, sources in SOURCES.items()
    for source, beta, missing in itertools.product(sources, (2, 1, 0.5), (None, "nan"))
    if source in (as_npy, as_h5ad)
    or (source, missing) == (as_dask, None)
    or (beta, missing) in [(2, None), (1, "nan")]
]


@pytest.mark.parametrize(("storage", "source", "beta", "missing"), CASES)
def test_the_loss_is_that_of_the_fit_in_memory(storage, source, beta, missing, tmp_path, request):
    if storage == "dask":
        request.getfixturevalue("client")
    values = X.copy()
    if missing:
        values[:150][np.random.default_rng(0).random((150, 60)) < 0.2] = np.nan
    data = prepare(source(values, tmp_path), missing=missing, device=None, streamed=True)
    assert data.matrix.storage == storage
    assert len(data.matrix.source.rows) > 1
    fit = factorize(data, 4, loss=beta, shrink=False, max_iter=8)
    wanted = factorize(values, 4, loss=beta, missing=missing, shrink=False, max_iter=8)
    assert fit.divergence == pytest.approx(wanted.divergence, rel=0.003)
    assert fit.divergence == pytest.approx(divergence(values, fit.W @ fit.H, beta), rel=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "anls"},
        {"init": "spa"},
        {"init": "random", "l1": 2.0, "l2": 1.0},
        {"fixed": X[:1], "loss": "kl"},
        {"missing": "zeros", "method": "hals", "shrink": False},
    ],
)
def test_options_work_from_disk(options):
    fit, wanted = (factorize(A, 4, max_iter=20, **options) for A in (Counted(X), X))
    assert fit.loss_history[-1] == pytest.approx(wanted.loss_history[-1], rel=0.003)


@pytest.mark.parametrize("options", [{}, {"loss": "kl"}, {"loss": "nb"}, {"loss": "huber"}])
def test_what_is_learnt_is_learnt_from_disk_too(options):
    X = counts(700, 60, 4, mean=20)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    holed[7, 3] = 30 * X.max() if options.get("loss") == "huber" else holed[7, 3]
    fit, wanted = (factorize(A, 4, missing="nan", **options) for A in (Counted(holed), holed))
    assert np.linalg.norm(fit.W @ fit.H - wanted.W @ wanted.H) < 0.03 * np.linalg.norm(X)
    assert fit.outliers is None or fit.outliers[0].tolist() == [7, 3]


def test_the_other_entry_points_stream(tmp_path):
    H = factorize(X, 4).H
    np.testing.assert_allclose(
        solve_weights(as_hdf5(X, tmp_path), H), solve_weights(X, H), atol=1e-9
    )
    error = NMF(4).fit(as_npy(X, tmp_path)).reconstruction_err_
    assert error == pytest.approx(NMF(4).fit(X).reconstruction_err_, rel=0.003)


@pytest.mark.parametrize("beta", [2, 1])
def test_an_iteration_reads_x_once(beta):
    source, reads = Counted(X), []
    factorize(source, 4, loss=beta, max_iter=5, progress=lambda *_: reads.append(source.read))
    assert set(np.diff(reads)) == {len(X)}


@pytest.mark.parametrize("device", [None, "dask"])
@pytest.mark.parametrize("options", [{"weights": np.ones((1, 60))}, {"method": "newton"}])
def test_refusals_come_before_any_reading(device, options):
    source = Counted(X)
    with pytest.raises(InputError, match=r"not supported (from disk|on Dask)\. Load X"):
        factorize(source, 4, device=device, **options)
    assert source.read == 0


def test_a_bad_entry_is_located_in_the_whole_file():
    values = X.copy()
    values[650, 3] = -5
    with pytest.raises(InputError, match="-5 at row 650, column 3"):
        factorize(Counted(values), 4)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_a_view_of_an_anndata_in_memory_is_no_file(form):
    view = anndata.AnnData(form(X))[:, 10:]
    assert prepare(view, streamed=True).matrix.storage == "memory"
    assert consensus(view, 2, restarts=2).column_names[0] == "10"


def test_a_file_stored_by_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match="CSC"):
        factorize(as_h5ad(X, tmp_path, scipy.sparse.csc_matrix), 4)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, Counted])
def test_any_matrix_can_be_sent_to_the_cluster(client, form):
    fit = factorize(form(X), 4, device="dask", max_iter=5)
    assert fit.divergence == pytest.approx(factorize(X, 4, max_iter=5).divergence, rel=1e-4)


def test_workers_that_cannot_import_the_array_are_named(client):
    unknown = type("Unknown", (Counted,), {"__module__": "not_installed_there"})
    with pytest.raises(InputError, match="cannot import not_installed_there"):
        factorize(unknown(X), 4, device="dask")


def test_killing_a_worker_loses_nothing(client):
    def kill(iteration, _):
        if iteration == 4:
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            nannies = client.cluster.workers.values()
            os.kill(next(n.pid for n in nannies if n.worker_address == victim), signal.SIGKILL)
            killed.append(victim)

    killed = []
    wanted = factorize(as_dask(X, None), 4, tol=0, max_iter=8)
    fit = factorize(as_dask(X, None), 4, tol=0, max_iter=8, progress=kill)
    assert killed[0] not in client.nthreads()
    np.testing.assert_array_equal(fit.H, wanted.H)
    np.testing.assert_array_equal(fit.W, wanted.W)


@pytest.mark.parametrize("fits_in_memory", [True, False])
@pytest.mark.parametrize("storage", ["disk", "dask"])
def test_sweeps(storage, fits_in_memory, client, monkeypatch):
    values = counts(700, 60, 3, mean=5)
    source = Counted(values) if storage == "disk" else as_dask(values, None)
    if not fits_in_memory:
        monkeypatch.setattr(placement, "memory", lambda: values.nbytes * placement.COPIES / 2)
    with distributed.get_task_stream(client) as stream:
        choice = select_rank(source, range(2, 5))
    assert choice.best == 3
    assert ("50.0% of its rows" in choice.reason) != fits_in_memory
    assert any("_do" in task["key"] for task in stream.data) == (storage == "dask")
    fit, wanted = (consensus(A, 3, restarts=2, max_iter=4) for A in (source, values))
    assert fit.divergence == pytest.approx(wanted.divergence, rel=0.003)


def save(kind, folder):
    """X as a file of this kind, stored the other way round if the kind says so."""
    values = X.T if kind.endswith(" turned") else X
    path = folder / f"X.{kind.split()[0]}"
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".h5":
        as_hdf5(values, folder).file.close()
    elif path.suffix == ".zarr":
        as_zarr(values, folder)
    else:
        form = {"h5ad": scipy.sparse.csr_matrix, "h5ad turned": scipy.sparse.csc_matrix}
        anndata.AnnData(form.get(kind, np.asarray)(values)).write_h5ad(path)
    return str(path)


@pytest.mark.parametrize(
    "kind", ["npy", "npy turned", "h5", "h5 turned", "zarr", "h5ad", "h5ad turned", "h5ad dense"]
)
def test_the_command_leaves_a_large_file_on_disk(kind, tmp_path, monkeypatch):
    path, turned = save(kind, tmp_path), ["--transpose"] * kind.endswith("turned")
    monkeypatch.setattr(limits, "memory", lambda: X.nbytes // 2)
    result = CliRunner().invoke(
        build_app(), ["fit", path, "-k", "4", "-o", tmp_path / "out", *turned]
    )
    monkeypatch.undo()
    assert result.exit_code == 0, result.output
    assert "left on disk" in result.output
    fit = load_factorization(tmp_path / "out/fit.npz")
    assert fit.divergence == pytest.approx(factorize(X, 4).divergence, rel=0.003)


@pytest.mark.parametrize("on_disk", ["--on-disk", "--no-on-disk"])
def test_the_command_takes_a_scheduler(client, on_disk, tmp_path):
    arguments = ["fit", save("npy", tmp_path), on_disk, "-k", "4", "-o", tmp_path / "out"]
    arguments += ["--max-iter", "4", "--scheduler", client.scheduler.address]
    with distributed.get_task_stream(client) as stream:
        result = CliRunner().invoke(build_app(), arguments)
    assert result.exit_code == 0, result.output
    assert any("conefactor_step" in task["key"] for task in stream.data)
    fit = load_factorization(tmp_path / "out/fit.npz")
    assert fit.divergence == pytest.approx(factorize(X, 4, max_iter=4).divergence, rel=1e-4)


def test_the_docs_show_the_table():
    assert support.as_markdown() in (Path(__file__).parents[2] / "docs/large-data.md").read_text()


def test_an_estimator_reads_the_names_of_a_backed_anndata_without_loading_it(tmp_path, monkeypatch):
    load = lazy.load

    def in_blocks_only(values, rows):
        return load(values, rows)

    monkeypatch.setattr(lazy, "load", in_blocks_only)
    model = NMF(4).fit(as_h5ad(X, tmp_path))
    assert len(model.feature_names_in_) == X.shape[1]


def test_clipping_from_disk_is_told_once(tmp_path):
    with pytest.warns(ConefactorWarning, match=f"{(X < 1).sum():,} in all") as told:
        prepare(as_hdf5(X - 1, tmp_path), negatives="clip", streamed=True).matrix.row_sums(1)
    assert len(told) == 1
