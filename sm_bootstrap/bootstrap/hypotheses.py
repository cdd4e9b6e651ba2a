"""The published hypothesis sets, and users' own from YAML."""

from pathlib import Path
from typing import Any

from sm_bootstrap.bootstrap.yaml_file import as_matrix, as_names, as_number, check_keys, reading
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import group_named
from sm_bootstrap.mapping.hypothesis import Hypothesis, group_of

_FOLDER = Path(__file__).with_name("sets")
#: Keys that a set states once and any of its hypotheses may state again.
_SHARED = ("group", "controls", "inputs")


def published_sets() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def hypothesis_set(source: str | Path) -> tuple[Hypothesis, ...]:
    """A published set by name, the set in a YAML file, or ``FILE:NAME`` if a file has several."""
    path, name = Path(source), None
    if source in published_sets():
        path = _FOLDER / f"{source}.yaml"
    elif not path.exists():
        file, _, name = str(source).rpartition(":")
        path = Path(file)
        if not path.is_file():
            choices = ", ".join(published_sets())
            raise InputError(f"{source} is neither a file nor one of the sets {choices}")
    with reading(path) as content:
        return _parse_set(_choose(content, name))


def _choose(content: dict[str, Any], name: str | None) -> dict[str, Any]:
    named = {str(key): value for key, value in content.items() if isinstance(value, dict)}
    if name is None and ("matrices" in content or not named):
        return content
    if name is None and len(content) == 1:
        name = next(iter(named))
    if name not in named:
        raise InputError(
            f"choose a set as FILE:NAME; the file has {', '.join(named) or 'no names'}"
        )
    return named[name]


def _parse_set(content: dict[str, Any]) -> tuple[Hypothesis, ...]:
    check_keys(content, (*_SHARED, "matrices"))
    entries = content.get("matrices")
    if not isinstance(entries, list) or not entries:
        raise InputError("'matrices' must list at least one matrix")
    shared = {key: content[key] for key in _SHARED if key in content}
    hypotheses = []
    for index, entry in enumerate(entries):
        try:
            own = entry if isinstance(entry, dict) else {"matrix": entry}
            hypotheses.append(parse_hypothesis(shared | own))
        except InputError as error:
            raise InputError(f"hypothesis {index}: {error}") from error
    return tuple(hypotheses)


def parse_hypothesis(entry: dict[str, Any]) -> Hypothesis:
    """A hypothesis from the keys of a file. Only ``matrix`` is required."""
    check_keys(entry, (*_SHARED, "name", "matrix"))
    matrix = as_matrix(entry.get("matrix"))
    if any(isinstance(entry.get(key), list | dict) for key in ("group", "name")):
        raise InputError("group and name must be text")
    group = group_named(str(entry["group"])) if "group" in entry else group_of(matrix)
    controls = as_number(entry.get("controls", matrix.shape[1]))
    if controls not in range(1, matrix.shape[1] + 1):
        raise InputError(f"controls must be a whole number from 1 to {matrix.shape[1]}")
    controls = int(controls)
    inputs = as_names(entry["inputs"], controls) if "inputs" in entry else None
    motors, completion = matrix[:, :controls].copy(), matrix[:, controls:].copy()
    return Hypothesis(group, motors, completion, str(entry.get("name", "")), inputs)
