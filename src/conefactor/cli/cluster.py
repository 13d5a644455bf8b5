"""``--scheduler``: the connection to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from conefactor.cli.options import Run
from conefactor.errors import InputError

PATIENCE = "10s"  # for the scheduler's answer


@contextmanager
def on_cluster(run: Run) -> Iterator[None]:
    """Connect to the scheduler, if there is one."""
    if (address := run.scheduler) is None:
        yield
        return
    if run.device not in (None, "dask"):
        raise InputError(f"--scheduler computes on Dask workers, not on --device {run.device}.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install 'conefactor[dask]'") from None
    try:
        client = Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            raise InputError(f"The scheduler at {address} has no workers. Start one: dask worker")
        yield
