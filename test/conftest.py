"""What every test shares: a ROS environment that stays on this machine, and the recordings."""

import os
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
for _name in (
    "ROS_STATIC_PEERS",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
):
    os.environ.pop(_name, None)
# Never the domain of the developer's own robot. Above 101, the ports are ephemeral ones on Linux.
_domains = [str(domain) for domain in range(1, 102) if str(domain) != os.getenv("ROS_DOMAIN_ID")]
os.environ["ROS_DOMAIN_ID"] = _domains[os.getpid() % len(_domains)]
# Without this, an int in a float field is sent as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real robots' recordings, which holds logs/, bags/ and expected.json."""
    folder = os.getenv("SM_BOOTSTRAP_DATA")
    if not folder:
        pytest.skip("set SM_BOOTSTRAP_DATA to the folder of recordings")
    if not Path(folder).is_dir():
        pytest.fail(f"SM_BOOTSTRAP_DATA names no folder: {folder}")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def formats():
    """One small file of each stored format, which every later release must still open."""
    return Path(__file__).parent / "formats"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run ``sm-bootstrap`` in this process, in an empty folder: ``cli("calibrate", path)``."""
    from sm_bootstrap.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments], prog_name="sm-bootstrap")
        return CompletedProcess(arguments, ending.value.code, *capsys.readouterr())

    return run
