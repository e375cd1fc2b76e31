"""Workers in other processes: a Dask cluster, or any other `Executor`."""

import concurrent.futures as futures
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastclean.errors import ClusterError, OptionError, import_extra

_MUST_MATCH = ("fastclean", "polars")  # row hashes and pickled plans differ between versions


@dataclass(frozen=True)
class Workers:
    executor: futures.Executor
    slots: int | None = None
    """How many tasks they can run at once, if that is known."""
    memory_limit: int | None = None
    """The bytes that one task's share of the smallest worker comes to."""
    client: Any = None

    @classmethod
    def of(cls, executor: Any) -> Workers:
        """From what users pass as `executor`."""
        distributed = sys.modules.get("distributed")
        if distributed and isinstance(executor, distributed.Client):
            return cls._of_client(executor)
        if not isinstance(executor, futures.Executor):
            raise OptionError(f"executor must be a Dask Client or an Executor, not {executor!r}.")
        context = getattr(executor, "_mp_context", None)
        if context and context.get_start_method() == "fork":
            raise OptionError(
                "Polars hangs in a forked process. "
                "Give the executor mp_context=multiprocessing.get_context('spawn')."
            )
        return cls(executor, getattr(executor, "_max_workers", None))

    @classmethod
    def _of_client(cls, client: Any) -> Workers:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        if not workers:
            raise ClusterError("the cluster has no workers. Start some, or wait for them.")
        shares = [w["memory_limit"] // w["nthreads"] for w in workers if w["memory_limit"]]
        # Dask pauses a worker at 80% of its memory, and the interpreter needs some too.
        limit = min(shares) // 2 if shares else None
        slots = sum(worker["nthreads"] for worker in workers)
        return cls(client.get_executor(pure=False), slots, limit, client)

    @property
    def remote(self) -> bool:
        return not isinstance(self.executor, futures.ThreadPoolExecutor)

    def check(self, files: Sequence[Path], scratch: Path) -> list[str]:
        """Refuse workers that differ from this process or cannot see its files. Gives notes."""
        inspect, paths = _inspector(), [str(path.absolute()) for path in [*files, scratch]]
        versions, *_ = inspect(_MUST_MATCH, [])
        if self.client:
            reports = self.client.run(inspect, _MUST_MATCH, paths)
        else:
            reports = {"of the executor": self.executor.submit(_inspect, paths).result()}
        crowded = False
        for worker, (found, unseen, too_many_threads) in reports.items():
            for name in _MUST_MATCH:
                if found[name] != versions[name]:
                    raise ClusterError(
                        f"worker {worker} has {name} {found[name] or 'missing'}, and this process "
                        f"has {versions[name]}. Install the same version on every worker."
                    )
            if unseen:
                fix = "Pass a temp_dir" if unseen[0] == paths[-1] else "Keep the files"
                raise ClusterError(
                    f"worker {worker} cannot see {unseen[0]!r}. "
                    f"{fix} on storage that every worker has at the same path."
                )
            crowded |= too_many_threads
        return crowded * [
            "Polars was already running on the workers, with more threads than their share. "
            "Set POLARS_MAX_THREADS where they start."
        ]


def connect(address: str) -> Any:
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        return distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None


def _inspect(paths: Sequence[str]) -> Any:
    return _inspector()(_MUST_MATCH, paths)


def _inspector() -> Callable[..., Any]:
    """A local function, which Dask sends whole, so that it runs even where fastclean is missing."""

    def inspect(packages: Sequence[str], paths: Sequence[str], dask_worker: Any = None) -> Any:
        share = dask_worker.state.nthreads if dask_worker else None
        if share:  # it counts only until Polars first starts its threads
            os.environ.setdefault("POLARS_MAX_THREADS", str(share))
            if "polars" in sys.modules:
                sys.modules["polars"].Config.reload_env_vars()
        versions = {}
        for name in packages:
            try:
                versions[name] = importlib.import_module(name).__version__
            except ImportError:
                versions[name] = None
        crowded = share and versions["polars"] and sys.modules["polars"].thread_pool_size() > share
        return versions, [path for path in paths if not Path(path).exists()], bool(crowded)

    return inspect
