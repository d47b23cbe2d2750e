from types import SimpleNamespace

from ids.results import Result
from sweeps import worker
from sweeps.resources import Share


def test_a_gpus_stack_reports_each_seed_and_blames_only_the_one_that_crashes(monkeypatch):
    calls = []

    def train(data, config, seeds, device, **_):
        calls.append(seeds)
        if 1 in seeds:
            raise ValueError("bad seed")
        return [Result(seed) for seed in seeds]

    monkeypatch.setattr(worker, "_trainer", lambda *_: (train, "code"))
    monkeypatch.setattr(worker, "_fetch", lambda _: SimpleNamespace(seeds_at_once=lambda _: 3))
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: None)
    order = worker.Order("", (), "code", None, None, tuple(range(6)), Share(gpu=1), None)
    runner = object.__new__(worker.SeedRunner)
    runner.reset_config({"order": order})

    steps = [runner.step() for _ in order.seeds]

    found = [(step["outcome"].result.seed, step["outcome"].crashed, step["done"]) for step in steps]
    assert found == [(seed, seed == 1, seed == 5) for seed in order.seeds]
    assert calls[-2:] == [[2, 3, 4], [5]]
