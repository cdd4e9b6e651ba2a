import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drives import assemble, assert_same, assert_same_sensors, in_order, lidar, motor, stream, twist

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.journal import Journal
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.logs.table import Table
from sm_bootstrap.logs.topics.assembler import Assembler


def piece(first, rows=1, channel="x"):
    values = np.arange(first, first + rows) + 0.125
    return Chain(values[:, None], values[:, None], ("a",), (channel,), times=values)


def write(path, *pieces):
    journal = Journal(path)
    for one in pieces:
        journal.append(one)
    journal.close()
    return journal.path


@pytest.mark.parametrize("topic", ["/joints", "/cmd_vel"])
def test_the_file_holds_the_live_chain_without_being_closed(tmp_path, topic):
    events = in_order(motor(), lidar(), stream("/cmd_vel", 20, lambda stamp, t: twist(t, 1.0)))
    assembler, journal, kept = Assembler([topic], ["/scan"]), Journal(tmp_path / "log.csv"), []
    for event in events[:300] + events[500:]:
        if rows := assembler.add(*event):
            rows[0].blocked = len(kept) <= 5 < len(kept) + len(rows)
            journal.append(assembler.chain(rows, whole=False), rows[0].starts_segment)
            kept += rows
    chain = load_log(journal.path)
    journal.close()
    assert (len(chain.starts), chain.blocked.sum()) == (2, 1)
    assert chain.times[-1] > events[-1][2] - 1
    assert_same(chain, assembler.chain(kept))


@pytest.mark.parametrize("torn", [0, 30])
def test_a_log_that_grows_while_it_is_read_is_read_as_it_was(tmp_path, monkeypatch, torn):
    path = write(tmp_path / "log.csv", assemble(in_order(motor(), lidar())))
    whole = path.read_bytes()
    size = whole.index(b"\n", len(whole) // 2) + 1 + torn
    path.write_bytes(whole[:size])
    before, read = load_log(path), Table.read

    def read_then_grow(table, names):
        numbers = read(table, names)
        path.write_bytes(whole)
        return numbers

    monkeypatch.setattr(Table, "read", read_then_grow)
    chain = load_log(path)
    assert_same(chain, before)
    assert_same_sensors(chain, before)
    assert len(load_log(path)) > len(chain)


def test_a_pause_in_time_starts_no_segment(tmp_path):
    assert load_log(write(tmp_path / "log.csv", piece(0, 30), piece(900, 30))).starts == (0,)


def test_a_restart_after_a_cut_at_any_byte_keeps_every_whole_row(tmp_path):
    path = write(tmp_path / "log.csv", piece(0, 4))
    whole = path.read_bytes()
    for size in range(whole.index(b'}"\n') + 3, len(whole) + 1):
        path.write_bytes(whole[:size])
        before = load_log(path).samples[:, 0].tolist()
        assert before == [k + 0.125 for k in range(len(before))]
        assert len(before) >= whole[:size].count(b"\n") - 1
        assert write(path, piece(50), piece(51)) == path
        chain = load_log(path)
        assert chain.samples[:, 0].tolist() == [*before, 50.125, 51.125]
        assert chain.starts == (0, len(before))


def test_other_files_are_left_alone(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("my notes")
    assert write(path, piece(0)).name == "log-2.csv"
    assert write(path, piece(0, channel="y")).name == "log-3.csv"
    assert write(path, replace(piece(0), commanded=True)).name == "log-4.csv"
    busy = Journal(path)
    busy.append(piece(1))
    assert (busy.path.name, write(path, piece(2)).name) == ("log-2.csv", "log-5.csv")
    busy.close()
    assert path.read_text() == "my notes"
    with pytest.raises(InputError, match="cannot write"):
        write(path / "below_a_file.csv", piece(0))


def test_nothing_that_was_appended_is_lost_to_sigkill(tmp_path):
    script = (
        "import itertools, sys; from test_journal import Journal, piece\n"
        "journal = Journal(sys.argv[1])\n"
        "for k in itertools.count(): journal.append(piece(k)); print(k, flush=True)"
    )
    command = [sys.executable, "-c", script, tmp_path / "log.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as process:
        done = [process.stdout.readline() for _ in range(200)]
        process.kill()
        done += process.stdout.readlines()
    chain = load_log(write(tmp_path / "log.csv", piece(0)))
    assert chain.starts[1] >= len(done)
    np.testing.assert_array_equal(chain.samples[:-1, 0], np.arange(chain.starts[1]) + 0.125)
