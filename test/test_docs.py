"""The ``bash`` and ``python`` blocks of each page run, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(page):
    """The language, first line number and code of each block that is meant to run."""
    text = page.read_text(encoding="utf-8")
    return [
        (block[2], text.count("\n", 0, block.start(3)) + 1, dedent(block[3]))
        for block in FENCE.finditer(text)
        if block[2] in ("bash", "python")
    ]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def shell(tmp_path_factory):
    """An environment in which ``sm-bootstrap`` and ``python`` are those under test."""
    folder = tmp_path_factory.mktemp("bin")
    for program, module in {"sm-bootstrap": "-m sm_bootstrap", "python": ""}.items():
        (folder / program).write_text(f'#!/bin/sh\nexec "{sys.executable}" {module} "$@"\n')
        (folder / program).chmod(0o755)
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_the_examples_run(page, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, line, code in examples(page):
        if language == "python":
            # The padding makes a traceback give the line of the page.
            exec(compile("\n" * (line - 1) + code, str(page), "exec"), namespace)
        else:
            command = ["bash", "-euo", "pipefail", "-c", code]
            result = subprocess.run(command, env=shell, capture_output=True, text=True, timeout=600)
            assert result.returncode == 0, f"{name(page)}:{line}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
