import json
import os
import time
from dataclasses import dataclass

import numpy as np
import pytest

from thermolib import InputError
from thermolib.store import RECOMPUTE_MARK, SCHEDULER_VARIABLE, SHIPPED, WEIGHTS, Job, Store, read_result


@dataclass
class Setting:
    size: float = 2


def draw(setting, seed=0):
    return {"token": time.perf_counter_ns(), "numbers": np.random.default_rng(seed).random(int(setting.size))}


def add(parts):
    return {"total": float(sum(part["numbers"].sum() for part in parts))}


def fail():
    raise KeyboardInterrupt


def test_a_result_is_found_by_its_settings(tmp_path):
    first = Store(tmp_path).get(Job(draw, setting=Setting()))
    assert Store(tmp_path).get(Job(draw, setting=Setting(2.0), seed=0))["token"] == first["token"]
    assert Store(tmp_path).get(Job(draw, setting=Setting(3)))["token"] != first["token"]
    np.testing.assert_array_equal(first["numbers"], np.random.default_rng(0).random(2))
    assert first["provenance"]["settings"] == {"setting": {"type": "Setting", "size": 2}, "seed": 0}
    assert first["provenance"]["machine"]["numpy"] == np.__version__


def test_a_job_gets_the_results_of_the_jobs_it_needs(tmp_path):
    job = Job(add, parts=[Job(draw, setting=Setting(), seed=seed) for seed in range(3)])
    total = Store(tmp_path, workers=1).get(job)["total"]
    assert total == pytest.approx(sum(np.random.default_rng(seed).random(2).sum() for seed in range(3)))


def test_recomputing_ignores_old_results_and_resumes_after_a_kill(tmp_path):
    job = Job(draw, setting=Setting())
    old = Store(tmp_path).get(job)["token"]
    os.utime(tmp_path / f"{job.name}.json", (0, 0))
    (tmp_path / RECOMPUTE_MARK).touch()
    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path, recompute=True, workers=1).map([job, Job(fail)])
    resumed = Store(tmp_path, recompute=True)
    assert resumed.get(job)["token"] != old and not resumed.computed


def test_an_edited_result_is_refused(tmp_path):
    job = Job(draw, setting=Setting())
    Store(tmp_path).get(job)
    path = tmp_path / f"{job.name}.json"
    path.write_text(path.read_text().replace('"token": ', '"token": 1'))
    with pytest.raises(InputError, match="was changed"):
        Store(tmp_path).get(job)


def test_the_shipped_results_are_whole_and_all_used():
    used = {name for names in json.loads((SHIPPED / "index.json").read_text()).values() for name in names}
    assert used == {f"{path.parent.name}/{path.stem}" for path in SHIPPED.glob("*/*.json")}
    assert {
        read_result(path)["provenance"]["format"] for path in [*SHIPPED.glob("*/*.json"), *WEIGHTS.glob("*.json")]
    } == {1}


def test_a_cluster_gives_the_serial_results_and_survives_a_killed_worker(tmp_path, monkeypatch):
    from distributed import LocalCluster

    def fit(seed, folder=str(tmp_path)):
        if seed == 5 and not os.path.exists(f"{folder}/killed"):
            time.sleep(1)
            os.mkdir(f"{folder}/killed")
            os._exit(1)
        with open(f"{folder}/calls", "a") as log:
            print(seed, file=log)
        time.sleep(0.1)
        return {"numbers": np.random.default_rng(seed).random(3)}

    jobs = [Job(fit, seed=seed) for seed in range(8)]
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, monkeypatch.context() as patch:
        patch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        spread = Store(tmp_path / "cluster").map(jobs)
    assert (tmp_path / "killed").exists()
    assert sorted((tmp_path / "calls").read_text().split()) == list("01234567")  # none was done twice
    for ours, serial in zip(spread, Store(tmp_path / "serial", workers=1).map(jobs), strict=True):
        np.testing.assert_array_equal(ours["numbers"], serial["numbers"])
