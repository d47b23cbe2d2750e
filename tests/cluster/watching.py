"""The sweep that every test here disturbs, and what must be true of it afterwards."""

import re
import shutil
from pathlib import Path

import pandas as pd

from ids.storage import Stored
from sweeps.files import write_text
from sweeps.store.journal import read_lines
from tests.cluster.hosts import wait_until
from tests.sweeping import assert_one_run_a_trial

CONTROL = Path("/tmp/control")
ARGUMENTS = [
    *("augmentations", "flows.csv", "--plugin", "gate.py", "--set", "seeds=3", "--set", "epochs=5"),
    *("--set", "positive=identity,drop-nodes,drop-edges,mask-edges"),
    *("--set", "negative=perm-all-edges,mask-all-edges,drop-nodes"),
]
SWEEP = ["python", "-m", "sweeps", "run", *ARGUMENTS]
_CALLS = "trace=connect,bind,sendto,sendmsg,sendmmsg"
TRACED = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", _CALLS, "-o", "calls"]


class Gate:
    """The test's side of gate.py."""

    def __init__(self, folder):
        self.folder = folder
        self.reset()

    def reset(self):
        for path in self.folder.iterdir():
            path.unlink()
        self._finished = []
        self.allow(0)

    @property
    def starts(self):
        return [line for _, line in read_lines(self.folder / "starts")]

    @property
    def held(self):
        return self.starts[self._allowed :]

    def allow(self, more=10**6):
        """Lets through the seeds that are held, and `more`."""
        self._allowed = len(self.starts) + more
        write_text(self.folder / "allowed", str(self._allowed))

    def run(self, seeds, *running):
        self.allow(seeds)
        return wait_until(lambda: self.held, "a seed is held", *running)

    def note_finished(self, folder):
        done = [(line["about"], line["record"]) for line in journal(folder)]
        self._finished.append((len(self.starts), done))

    def assert_none_ran_again(self, folder):
        """But the winner's best seed, if a fault took its model."""
        origin = Stored.read(folder / "best").meta["origin"]
        assert any(done for _, done in self._finished)
        for since, done in self._finished:
            for start in self.starts[since:]:
                for about, record in done:
                    same = (
                        record["seed"] == start["seed"]
                        and start["settings"].items() <= about.items()
                    )
                    assert not same or all(record[key] == origin[key] for key in ("trial", "seed"))


def assert_only_loopback(calls):
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in {address.removeprefix("::ffff:") for address in addresses}
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "htons(53)" not in calls


def journal(folder):
    return [line for _, line in read_lines(folder / "journal.jsonl")]


def assert_same_results(folder, reference):
    found, expected = (
        pd.read_csv(path / "results.csv", dtype=str).drop(columns="seconds")
        for path in (folder, reference)
    )
    pd.testing.assert_frame_equal(found, expected)
    assert len(journal(folder)) == len(expected)
    weights = "best/model.safetensors"
    assert (folder / weights).read_bytes() == (reference / weights).read_bytes()


def assert_tracked(folder, store, scratch):
    """`store` is copied, since SQLite cannot open a file through another host's root."""
    copy = shutil.copy(store, scratch / "store.db")
    assert_one_run_a_trial(f"sqlite:///{copy}", folder)


def hosts_used(folder):
    return {line["about"]["worker"].split(":")[0] for line in journal(folder)}
