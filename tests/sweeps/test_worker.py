from types import SimpleNamespace

from ids import training
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.method import AnomalE
from ids.results import Result
from sweeps.execution.task_run import TaskRun
from sweeps.planning.schedule import Task


def test_a_gpus_stack_reports_each_seed_and_blames_only_the_one_that_crashes(monkeypatch):
    calls = []

    def train(data, config, seeds, *_):
        calls.append(seeds)
        if 1 in seeds:
            raise ValueError("bad seed")
        return [Result(seed) for seed in seeds]

    monkeypatch.setattr(training, "train", train)
    monkeypatch.setattr(AnomalE, "seeds_at_once", lambda *_: 3)
    task = Task(SimpleNamespace(config=ContrastiveConfig()), tuple(range(6)))
    run = TaskRun(task, None, "cuda", None)

    results = [run.next_result() for _ in task.seeds]

    assert [(r.seed, r.crashed) for r in results] == [(seed, seed == 1) for seed in task.seeds]
    assert not run.unfinished
    assert calls[-2:] == [[2, 3, 4], [5]]
