import json
import os
import threading
import time

import numpy as np
import pytest
import torch

from thermolib import InputError
from thermolib.enhance.pca import PCA
from thermolib.nn.training import device
from thermolib.store import Job, Store, experiment, read_result, workers
from thermolib.store.files import DATA, shipped
from thermolib.store.lookup import RECOMPUTE_MARK, SCHEDULER_VARIABLE, probe_name

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}


@experiment(probe=None)
def draw(setting, seed=0):
    return {"token": time.perf_counter_ns(), "numbers": np.random.default_rng(seed).random(int(setting.components))}


@experiment(probe=None)
def add(parts):
    return {"total": float(sum(part["numbers"].sum() for part in parts))}


@experiment(probe=None)
def fail():
    raise KeyboardInterrupt


def test_a_result_is_found_by_its_settings(tmp_path):
    first = Store(tmp_path).get(Job(draw, setting=PCA(2)))
    assert Store(tmp_path).get(Job(draw, setting=PCA(2.0), seed=0))["token"] == first["token"]
    assert Store(tmp_path).get(Job(draw, setting=PCA(3)))["token"] != first["token"]
    np.testing.assert_array_equal(first["numbers"], np.random.default_rng(0).random(2))
    assert first["provenance"]["settings"] == {
        "setting": {"type": "PCA", "components": 2, "scaling": "curve"},
        "seed": 0,
    }
    assert first["provenance"]["machine"]["numpy"] == np.__version__


def test_a_job_gets_the_results_of_the_jobs_it_needs(tmp_path):
    job = Job(add, parts=[Job(draw, setting=PCA(2), seed=seed) for seed in range(3)])
    total = Store(tmp_path, workers=1).get(job)["total"]
    assert total == pytest.approx(sum(np.random.default_rng(seed).random(2).sum() for seed in range(3)))


def test_recomputing_ignores_old_results_and_resumes_after_a_kill(tmp_path):
    job = Job(draw, setting=PCA(2))
    old = Store(tmp_path).get(job)["token"]
    for path in tmp_path.glob("draw/*"):
        os.utime(path, (0, 0))
    (tmp_path / RECOMPUTE_MARK).touch()
    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path, recompute=True, workers=1).map([job, Job(fail)])
    resumed = Store(tmp_path, recompute=True)
    assert resumed.get(job)["token"] != old and not resumed.computed


@pytest.mark.parametrize("suffix", [".json", ".npz"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data.replace(b"n", b"N")[:-1] + b"\n"])
def test_a_damaged_result_gets_one_sentence(tmp_path, suffix, damage):
    job = Job(draw, setting=PCA(2))
    path = tmp_path / (Store(tmp_path).get(job)["provenance"]["job"] + suffix)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="cut short.*delete it"):
        Store(tmp_path).get(job)


def test_the_shipped_results_are_whole_and_all_used():
    used = {name for names in json.loads((DATA / "results/index.json").read_text()).values() for name in names}
    found = {name: path for pack in DATA.glob("results/*.zip") for name, path in shipped(pack.stem).items()}
    assert used | set(map(probe_name, used)) == found.keys()
    assert {read_result(path)["provenance"]["format"] for path in found.values()} == {1}
    files = [path for path in DATA.rglob("*") if path.is_file()]
    assert len(files) <= 150 and sum(path.stat().st_size for path in files) < 25e6


def test_only_jobs_that_can_use_the_gpu_wait_their_turn_for_it(tmp_path, monkeypatch):
    @experiment(probe={"real": False})
    def on_cpu(seed, real=True):
        return {"process": real and os.getpid()}

    @experiment(probe={"real": False})
    def on_gpu(seed, real=True):
        return {"process": real and os.getpid(), "device": device().type}

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a stand-in")
    jobs = [Job(function, seed=seed) for function in (on_cpu, on_gpu) for seed in range(2)]
    results = Store(tmp_path, workers=2).map(jobs)
    assert [result["process"] == os.getpid() for result in results] == [False, False, True, True]
    assert results[-1]["device"] == "cuda" and results[-1]["provenance"]["machine"] == workers.machine()


def test_fits_run_on_a_cluster_s_only_worker(tmp_path, monkeypatch):
    from distributed import LocalCluster

    @experiment(probe=None)
    def where(seed):
        return {"process": os.getpid()}

    with LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster, cluster.get_client() as client:
        monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        results = Store(tmp_path).map(Job(where, seed=seed) for seed in range(3))
        assert {result["process"] for result in results} == set(client.run(os.getpid).values()) != {os.getpid()}


def test_a_cluster_s_workers_are_waited_for(tmp_path, monkeypatch, capsys):
    from distributed import LocalCluster

    @experiment(probe=None)
    def square(side):
        return {"area": side**2}

    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, protocol="tcp", **LOCAL) as cluster:
        monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        threading.Timer(11, cluster.scale, [1]).start()  # longer than the client waits for a scheduler
        assert Store(tmp_path).get(Job(square, side=3))["area"] == 9
    assert "Waiting for the first worker" in capsys.readouterr().err


def test_a_cluster_gives_the_serial_results_and_survives_a_killed_worker(tmp_path, monkeypatch):
    from distributed import LocalCluster

    @experiment(probe=None)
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
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster, monkeypatch.context() as patch:
        patch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        spread = Store(tmp_path / "cluster").map(jobs)
    assert (tmp_path / "killed").exists()
    assert sorted((tmp_path / "calls").read_text().split()) == list("01234567")  # none was done twice
    for ours, serial in zip(spread, Store(tmp_path / "serial", workers=1).map(jobs), strict=True):
        np.testing.assert_array_equal(ours["numbers"], serial["numbers"])
