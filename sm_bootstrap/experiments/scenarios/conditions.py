"""What a scenario's configuration file says: experiments, each a grid of conditions."""

import re
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.bootstrap.yaml_file import as_number, check_keys, reading
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping.published import Conflict

CONFIGS = Path(__file__).with_name("configs")
MOST_CONDITIONS = 10_000


@dataclass(frozen=True)
class Condition:
    """The settings of one trial. The defaults are the published ones."""

    #: A published set of hypotheses, or a file. Each hypothesis in turn is the true robot.
    set: str = "se2_holonomic_1"
    #: ``nw``, ``rbfn``, ``predictive``, or ``truth`` for the baseline.
    conflict: str = "nw"
    pattern: str = "SA"
    step: float = 1.5
    #: New steps; a returning pattern takes as many again.
    steps: int = 1000
    actuator_noise: float = 0.0
    sensor_noise: float = 0.0
    #: Names joined by ``+``, or ``none``.
    sensors: str = "light+proximity+range+temperature"
    occupancy: bool = True
    #: The kernel's width in steps; zero for the published one.
    width: float = 0.0
    #: So many repeats, each on ``share`` of a neighbourhood; zero for one over their number.
    subsets: int = 1
    share: float = 0.0
    #: ``so`` or ``gl`` runs the swarm in place of the classifier.
    algebra: str = "none"
    particles: int = 20
    iterations: int = 50

    def __post_init__(self) -> None:
        if self.conflict not in ("predictive", "truth"):
            self.measure(0)
        elif self.width or self.subsets != 1 or self.share or not self.occupancy:
            raise InputError("width, subsets, share and occupancy are settings of nw and rbfn")
        if self.algebra not in ("none", "so", "gl"):
            raise InputError("algebra must be none, so or gl")
        if self.step <= 0:
            raise InputError("step must be positive")

    @property
    def sensor_names(self) -> list[str]:
        return [] if self.sensors == "none" else self.sensors.split("+")

    def measure(self, seed: int) -> Conflict:
        """The published conflict with these settings."""
        subsets = self.subsets, self.share or 1 / max(self.subsets, 1)
        return Conflict(self.conflict, self.width or None, subsets, self.occupancy, seed)


@dataclass(frozen=True)
class Experiment:
    name: str
    seeds: int
    #: Each condition, with the settings that the file gave for it.
    grid: list[tuple[Condition, dict[str, Any]]]


@dataclass(frozen=True)
class Published:
    table: str
    seeds: int
    value: float


def load_experiments(path: Path, quick: bool) -> list[Experiment]:
    """The experiments of a file, or those of its ``quick`` section if it has one."""
    with reading(path) as content:
        check_keys(content, ("seeds", "experiments", "quick"))
        if quick and "quick" in content:
            content = content | _mapping(content["quick"], "quick")
            check_keys(content, ("seeds", "experiments", "quick"))
        experiments = []
        for name, settings in _mapping(content.get("experiments"), "experiments").items():
            if not re.fullmatch(r"[\w-]{1,60}", str(name)):
                raise InputError(f"{name!r} names files, so it may have only letters, digits and -")
            settings = dict(_mapping(settings, name))
            seeds = _typed("seeds", settings.pop("seeds", content.get("seeds", 5)), int)
            if not 1 <= seeds <= 10_000:
                raise InputError("seeds must be from 1 to 10000")
            grid = [(_located(each, path.parent), given) for each, given in _grid(settings)]
            if len({condition.algebra == "none" for condition, _ in grid}) > 1:
                raise InputError(f"{name} mixes the swarm and the classifier")
            experiments.append(Experiment(str(name), seeds, grid))
        for source in {each.set for experiment in experiments for each, _ in experiment.grid}:
            hypothesis_set(source)
        return experiments


@cache
def published_figures() -> dict[Condition, Published]:
    """The published accuracy or mean delta under each condition that has one."""
    figures: dict[Condition, Published] = {}
    with reading(Path(__file__).with_name("figures.yaml")) as tables:
        for name, table in tables.items():
            grid = _grid(table["conditions"])
            for (condition, _), value in zip(grid, table["values"], strict=True):
                figures.setdefault(condition, Published(name, table["seeds"], value))
    return figures


def _grid(settings: dict[str, Any]) -> list[tuple[Condition, dict[str, Any]]]:
    kinds: dict[str, Any] = {field.name: field.type for field in fields(Condition)}
    kinds["noise"] = float
    check_keys(settings, kinds)
    axes = [
        [
            _typed(key, value, kinds[key])
            for value in (given if isinstance(given, list) else [given])
        ]
        for key, given in settings.items()
    ]
    if not 1 <= prod(map(len, axes)) <= MOST_CONDITIONS:
        raise InputError(f"an experiment must have from 1 to {MOST_CONDITIONS} conditions")
    grid = []
    for values in product(*axes):
        given = dict(zip(settings, values, strict=True))
        chosen = dict.fromkeys(("actuator_noise", "sensor_noise"), given.get("noise", 0.0)) | given
        chosen.pop("noise", None)
        if "sensors" in chosen:
            chosen["sensors"] = "+".join(sorted(chosen["sensors"].split("+")))
        grid.append((Condition(**chosen), given))
    return grid


def _located(condition: Condition, folder: Path) -> Condition:
    """A file of hypotheses is looked for beside the configuration."""
    beside = (folder / condition.set.partition(":")[0]).is_file()
    return replace(condition, set=str(folder / condition.set)) if beside else condition


def _typed(key: str, value: Any, kind: type) -> Any:
    if kind is float:
        return as_number(value)
    if type(value) is not kind:
        wanted = {int: "a whole number", bool: "true or false", str: "text"}[kind]
        raise InputError(f"{key} must be {wanted}")
    return value


def _mapping(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not value:
        raise InputError(f"{name} must hold lines of the form 'key: value'")
    return value
