"""Many independent calls on Dask: on this machine, where nothing listens on any port, or on a cluster."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask.threaded
from dask.system import CPU_COUNT

from wbdwi.core.errors import InputError
from wbdwi.core.version import VERSION
from wbdwi.workflows.isolation import Failure, isolated

_MOST_DEFAULT_WORKERS = 4  # a whole-body exam takes 1.4 to 4 GB
_CONNECT_S = 15


@dataclass(frozen=True)
class Spreading:
    """Each call gets a process of its own, under a Dask worker that only waits for it."""

    scheduler: str | None = None
    workers: int | None = None
    timeout_minutes: float = 60

    def __post_init__(self) -> None:
        if self.scheduler and self.workers is not None:
            raise InputError("A cluster has its own workers.", "Give --scheduler or --workers, not both.")
        if not ((self.workers is None or self.workers >= 1) and 0 < self.timeout_minutes < 1e6):
            raise InputError("The number of workers or the timeout is out of range.", "Give more than 0.")

    def run[Outcome](
        self, calls: Mapping[str, Callable[[], Outcome]], done: Callable[[str, Outcome | Failure], None]
    ) -> None:
        """`done` gets each call's name and outcome as it ends. Names show in a cluster's logs and dashboard."""
        if calls:
            (self._on_cluster if self.scheduler else self._here)(calls, done)

    def _here(self, calls: Mapping[str, Callable[[], Any]], done: Callable[[str, Any], None]) -> None:
        workers = min(self.workers or min(CPU_COUNT, _MOST_DEFAULT_WORKERS), len(calls))
        stop = threading.Event()
        run = partial(isolated, timeout_s=60 * self.timeout_minutes, threads=max(CPU_COUNT // workers, 1), stop=stop)
        graph = {name: (partial(run, call),) for name, call in calls.items()}
        # Not Dask's `with Callback`, which would hear the computations of every thread.
        after_each = (None, None, None, lambda name, outcome, *_: done(name, outcome), None)
        with ThreadPoolExecutor(workers) as pool:
            try:
                dask.threaded.get(graph, list(graph), pool=pool, callbacks=[after_each], chunksize=1)
            finally:
                stop.set()  # on an error or a cancel, Dask lets the calls that have begun run on

    def _on_cluster(self, calls: Mapping[str, Callable[[], Any]], done: Callable[[str, Any], None]) -> None:
        try:
            from distributed import Client, as_completed
        except ModuleNotFoundError as error:
            raise InputError("--scheduler needs the package `distributed`.", "pip install distributed") from error
        try:
            client = Client(self.scheduler, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise InputError("The Dask scheduler does not answer.", "Check its address: tcp://HOST:PORT.") from error
        with client:
            if not client.nthreads():
                logging.getLogger(__name__).warning("The cluster has no workers yet; waiting for one.")
            run, finished = uuid4().hex, as_completed(loop=client.loop)
            for name, call in calls.items():
                finished.add(client.submit(_on_worker, VERSION, call, 60 * self.timeout_minutes, key=(name, run)))
            for future in finished:
                try:
                    outcome = future.result()
                except Exception as error:  # workers died on it again and again, or the scheduler is gone
                    remedy = "Check that the cluster is up and that its workers have wbdwi, then run the batch again."
                    outcome = Failure(f"The cluster could not run it ({type(error).__name__}).", remedy)
                future.release()  # else the death of its worker would have it computed again
                done(future.key[0], outcome)


def _on_worker[Outcome](version: str, call: Callable[[], Outcome], timeout_s: float) -> Outcome | Failure:
    if version != VERSION:
        return Failure(f"A worker has wbdwi {VERSION}, not {version}.", "Install the same version everywhere.")
    return isolated(call, timeout_s)
