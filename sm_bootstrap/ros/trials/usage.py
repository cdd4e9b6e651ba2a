"""What another process has used, from Linux's /proc."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    megabytes: float
    open_files: int


def usage(pid: int) -> Usage:
    folder = Path(f"/proc/{pid}")
    # The fields after the program's name, which may hold spaces; see proc(5).
    stat = (folder / "stat").read_text().rpartition(")")[2].split()
    return Usage(
        cpu_seconds=(int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
        megabytes=int(stat[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6,
        open_files=len(list((folder / "fd").iterdir())),
    )
