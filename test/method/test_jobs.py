import os
import time

import numpy as np
import pytest

from sm_bootstrap import InputError, simulate
from sm_bootstrap.errors import Cancelled
from sm_bootstrap.experiments import jobs
from sm_bootstrap.experiments.harness import Evaluation


def stamp(*_):
    return time.time_ns()


def test_an_interrupted_run_keeps_what_had_finished(tmp_path):
    def stop_halfway(stage, done):
        if done >= 0.5:
            raise Cancelled

    arguments = [(k,) for k in range(4)]
    with pytest.raises(Cancelled):
        Evaluation(tmp_path, jobs=1, progress=stop_halfway).map(stamp, arguments)
    restart = stamp()
    stamps = Evaluation(tmp_path, jobs=1).map(stamp, arguments)
    assert [value > restart for value in stamps] == [False, False, True, True]


def test_a_result_is_not_reused_once_anything_behind_it_changes(tmp_path, monkeypatch):
    log = tmp_path / "log.csv"
    log.write_text("1")

    def run(number=1):
        return Evaluation(tmp_path, jobs=1).map(stamp, [(number, log)])[0]

    seen = [run()]
    assert run() == seen[0]
    seen.append(run(2))
    log.write_text("12")
    seen.append(run())
    monkeypatch.setattr(jobs, "code_digest", lambda: "edited")
    seen.append(run())
    for file in (tmp_path / ".jobs").iterdir():
        file.write_text("[1, ")
    seen.append(run())
    assert len(set(seen)) == 5


def test_one_process_several_and_a_cluster_agree(tmp_path):
    distributed = pytest.importorskip("distributed")

    def walk(seed):
        return simulate(steps=20, noise=0.1, seed=seed).chain.samples, np.nan, os.getpid()

    def run(**options):
        results = Evaluation(tmp_path, **options).map(walk, [(1,), (2,), (3,)], resume=False)
        assert all(np.isnan(result[1]) for result in results)
        return [result[0] for result in results], {result[2] for result in results}

    alone, _ = run(jobs=1)
    several, processes = run(jobs=2)
    assert several == alone
    assert os.getpid() not in processes
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        assert run(scheduler=cluster.scheduler_address)[0] == alone
        assert cluster.scheduler.n_tasks == 3


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(InputError, match="another version"):
        jobs._work_remotely(0, (stamp, ()), "other")


def test_text_in_a_table_is_never_a_formula(tmp_path):
    Evaluation(tmp_path).write_table("t", [{"name": "=1+1", "value": -1}, {"other": "a,b"}])
    assert (tmp_path / "t.csv").read_text() == 'name,value,other\n\'=1+1,-1,\n,,"a,b"\n'
