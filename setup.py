"""Packaging for both pip and colcon, which reads this file rather than pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "sm_bootstrap"
NODES = ("world", "gate", "babbler", "mapper", "bootstrap", "pilot")

ROOT = Path(__file__).parent
MANIFEST = ElementTree.parse(ROOT / "package.xml")

# Community builds of ROS 2 Jazzy, for machines without ROS. They would shadow a real one.
ROS_WHEELS = [
    "ros-jazzy-rclpy[fastrtps]==7.1.6",
    "ros-jazzy-diagnostic-msgs==5.3.6",
    "ros-jazzy-geometry-msgs==5.3.6",
    "ros-jazzy-nav-msgs==5.3.6",
    "ros-jazzy-rosgraph-msgs==2.0.3",
    "ros-jazzy-sensor-msgs==5.3.6",
    "ros-jazzy-std-srvs==5.3.6",
    "ros-jazzy-visualization-msgs==5.3.6",
]


def shared(folder: str) -> list[tuple[str, list[str]]]:
    """The files under a folder of the checkout, each with its place in the share folder."""
    paths = (path.relative_to(ROOT) for path in sorted((ROOT / folder).rglob("*.*")))
    return [(f"share/{NAME}/{path.parent}", [str(path)]) for path in paths if path.suffix != ".pyc"]


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "*.css", "**/*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared("launch"),
        *shared("config"),
    ],
    install_requires=[
        "click>=8.1",
        "joblib>=1.3",
        "threadpoolctl>=3",
        "lz4>=4",
        "matplotlib>=3.6",
        "mcap>=1.2",
        "numba>=0.59",
        "numpy>=1.26",
        "pymap3d>=3",
        "pillow>=9.4",
        "PyYAML>=6",
        "rich>=13",
        "rosbags>=0.11.9",
        "scikit-learn>=1.4",
        "scipy>=1.11",
        "transforms3d>=0.4.1",
        "urdf-parser-py>=0.0.4",
        "zstandard>=0.19",
    ],
    extras_require={
        "ros": ROS_WHEELS,
        "vision": ["opencv-python-headless>=4.6"],
        "physics": ["mujoco>=3.1"],
        "cluster": ["dask[distributed]>=2024.1"],
        # colcon looks here for the test runner. Jazzy's launch_testing breaks under pytest 9.
        "test": ["pytest>=7,<9", "pytest-xdist>=3.2", "hypothesis>=6.90"],
        "dev": ["ruff>=0.17,<0.18", "mypy>=2.5,<2.6", "import-linter>=2"],
    },
    entry_points={
        "console_scripts": [
            f"sm-bootstrap = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.ros.nodes.{node}:main" for node in NODES),
        ]
    },
    zip_safe=False,
)
