"""Finding the launch, parameter and RViz files, however the package was installed."""

from pathlib import Path


def shared_file(name: str) -> Path:
    """The path of a file or folder such as ``"config/simulation.yaml"``.

    In a checkout these lie beside the package. Both pip and colcon put them in
    ``share/sm_bootstrap`` of a prefix that also holds the package, some levels down.
    """
    root = Path(__file__).resolve().parents[1]
    installed = (prefix / "share" / "sm_bootstrap" for prefix in (root, *root.parents))
    for folder in (root, *installed):
        if (folder / "package.xml").is_file() and (folder / "launch").is_dir():
            return folder / name
    raise FileNotFoundError(f"sm_bootstrap was installed without its share folder, so no {name}")
