"""Running independent jobs on all cores or on a Dask cluster, and keeping what has finished.

A result always travels as JSON text, so it is the same whether it was computed here, computed on
a cluster or read back after an interruption.
"""

import hashlib
import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

import sm_bootstrap
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing

Job = tuple[Callable[..., Any], tuple[Any, ...]]
_Results = Generator[tuple[int, str], None, None]


def run_jobs(
    jobs: Sequence[Job],
    store: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Any]:
    """The result of each ``(function, arguments)``. Those found in ``store`` are not run again."""
    files = [store / f"{_key(job)}.json" for job in jobs] if store else []
    results = {}
    for index, file in enumerate(files):
        with suppress(OSError, ValueError):
            results[index] = json.loads(file.read_bytes())
    waiting = {index: job for index, job in enumerate(jobs) if index not in results}
    if waiting:
        finished = _on_cluster(waiting, scheduler) if scheduler else _here(waiting, workers)
        with closing(finished):
            for index, text in finished:
                results[index] = json.loads(text)
                if files:
                    with replacing(files[index]) as stream:
                        stream.write(text)
                progress(f"job {len(results)} of {len(jobs)}", len(results) / len(jobs))
    return [results[index] for index in range(len(jobs))]


@cache
def code_digest() -> str:
    """A hash of the package's code and data."""
    root = Path(sm_bootstrap.__file__).parent
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


@cache
def _libraries() -> list[str]:
    return [version(name) for name in ("numpy", "scipy", "numba")]


def _key(job: Job) -> str:
    """All that a result depends on: the job, the files that it is given, and the code."""
    paths = [argument for argument in job[1] if isinstance(argument, Path)]
    files = sorted(file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return joblib.hash((job, stamps, code_digest(), _libraries()), "sha1")


def _work(index: int, job: Job) -> tuple[int, str]:
    function, arguments = job
    return index, json.dumps(function(*arguments), default=lambda array: array.tolist())


def _work_remotely(index: int, job: Job, digest: str) -> tuple[int, str]:
    if code_digest() != digest:
        raise InputError("a worker of the cluster runs another version of sm_bootstrap")
    return _work(index, job)


def _here(jobs: dict[int, Job], workers: int | None) -> _Results:
    parallel = joblib.Parallel(min(workers or joblib.cpu_count(), len(jobs)), return_as="generator")
    yield from parallel(joblib.delayed(_work)(*item) for item in jobs.items())


def _on_cluster(jobs: dict[int, Job], scheduler: str) -> _Results:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("a cluster needs Dask: pip install '.[cluster]'") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        # Wrapped, because Dask would take a tuple that starts with a function for a task.
        tasks = (partial(_work_remotely, *item, code_digest()) for item in jobs.items())
        futures = [client.submit(task, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
