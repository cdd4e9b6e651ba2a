"""What ``sm-bootstrap evaluate`` gives a benchmark, and how it finds and runs one."""

import ast
import csv
import json
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sm_bootstrap import __version__
from sm_bootstrap.bootstrap.records import plain
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.jobs import code_digest, run_jobs
from sm_bootstrap.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FOLDER = Path(__file__).with_name("benchmarks")


@dataclass(frozen=True)
class Evaluation:
    """One run of a benchmark: the user's options, the workers and the output folder."""

    output: Path
    quick: bool = False
    #: The folder of recordings.
    data: Path | None = None
    seed_count: int | None = None
    #: In place of the benchmark's own, to measure on seeds that nothing was tuned on.
    first_seed: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    #: A file to take the place of a scenario's own configuration.
    config: Path | None = None
    progress: Progress = silent
    #: The names of the files written so far.
    written: list[str] = field(default_factory=list)

    def seeds(self, full: int, quick: int, first: int = 1000) -> range:
        """As many seeds as the user asked for, or else as the benchmark does."""
        first = first if self.first_seed is None else self.first_seed
        return range(first, first + (self.seed_count or (quick if self.quick else full)))

    def recordings(self) -> Path:
        if self.data is None:
            raise InputError("this benchmark needs recordings: give their folder with --data")
        return self.data

    def map(
        self, function: Callable[..., Any], arguments: Iterable[Sequence[Any]], resume: bool = True
    ) -> list[Any]:
        """``function(*each)`` in parallel and in order, with arrays and tuples turned into lists.

        The function must stand at the top level of a module, and depend on its arguments alone.
        Give it files as ``Path`` arguments, so that a changed file is noticed. A job that measures
        time should not ``resume``.
        """
        store = self._folder(self.output / ".jobs") if resume else None
        jobs = [(function, tuple(each)) for each in arguments]
        return run_jobs(jobs, store, self.jobs, self.scheduler, self.progress)

    def path(self, name: str) -> Path:
        """Where to write a file of this run."""
        self.written.append(name)
        return self._folder(self.output) / name

    def write_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write ``NAME.csv``, with a column for every key."""
        columns = list(dict.fromkeys(key for row in rows for key in row))
        with replacing(self.path(f"{name}.csv")) as stream:
            writer = csv.DictWriter(stream, columns)
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)

    def write_figure(self, name: str, figure: "Figure") -> None:
        """Write ``NAME.png``."""
        from sm_bootstrap.report.style import png

        with replacing(self.path(f"{name}.png"), "wb") as stream:
            stream.write(png(figure))

    @staticmethod
    def _folder(path: Path) -> Path:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {error.strerror}") from error
        return path


def benchmarks() -> dict[str, str]:
    """Each benchmark's name and description. None is imported, as some need extras."""
    paths = sorted(_FOLDER.glob("[a-z]*.py"))
    texts = (ast.get_docstring(ast.parse(path.read_bytes())) or "" for path in paths)
    names = (path.stem.replace("_", "-") for path in paths)
    return {name: text.partition("\n")[0] for name, text in zip(names, texts, strict=True)}


def benchmark_named(name: str) -> str:
    """The listed form of a name. A scenario also goes by its Roman numeral alone."""
    numerals = {n: f"scenario-{k}" for k, n in enumerate(("i", "ii", "iii", "iv", "v", "vi"), 1)}
    listed = name.lower().replace("_", "-")
    listed = numerals.get(listed.removeprefix("scenario-"), listed)
    if listed not in benchmarks():
        raise InputError(f"unknown benchmark {name!r}; choose from {', '.join(benchmarks())}")
    return listed


def evaluate(name: str, evaluation: Evaluation) -> dict[str, Any]:
    """Run a benchmark, and write its figures and settings to ``results.json``."""
    name = benchmark_named(name)
    module = import_module(f"{__package__}.benchmarks.{name.replace('-', '_')}")
    if evaluation.config and not getattr(module, "CONFIGURABLE", False):
        raise InputError(f"{name} takes no configuration file")
    record = {
        "version": 1,
        "benchmark": name,
        "quick": evaluation.quick,
        "seeds": evaluation.seed_count,
        "first_seed": evaluation.first_seed,
        "software": {"version": __version__, "code": code_digest(), "machine": platform.machine()},
        "results": module.run(evaluation),
    }
    path = evaluation.path("results.json")
    record = plain(record | {"output": str(evaluation.output), "files": evaluation.written})
    with replacing(path) as stream:
        json.dump(record, stream, indent=1)
    return record


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value
