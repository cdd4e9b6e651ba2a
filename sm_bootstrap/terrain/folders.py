"""Labelled logs as users keep them: a folder for each ground."""

from pathlib import Path

from sm_bootstrap.errors import InputError

_LOGS = (".csv", ".bag", ".db3", ".mcap")


def logs_at(path: Path) -> list[Path]:
    """The log at ``path``, or the logs in that folder."""
    if not path.is_dir() or _is_bag(path):
        return [path]
    found = [each for each in _listed(path) if each.suffix.lower() in _LOGS or _is_bag(each)]
    if not found:
        raise InputError(f"{path} holds no logs")
    return found


def labelled_logs(folder: Path) -> dict[str, list[Path]]:
    """Each folder in ``folder`` is named after a ground, and holds its logs or is its one bag."""
    grounds = {each.name: logs_at(each) for each in _listed(folder) if each.is_dir()}
    if not grounds:
        raise InputError(f"{folder} must hold a folder of logs for each ground")
    return grounds


def _is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file()


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
