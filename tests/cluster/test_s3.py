"""Data and results on s3://, which a server on loopback plays."""

import json
import time
from contextlib import chdir

import pyarrow.fs
import pytest
from moto.server import ThreadedMotoServer

from ids.errors import InputError
from ids.flows.simulate import Traffic
from sweeps import sweep
from sweeps.spec.spec import Spec
from sweeps.store import s3
from sweeps.store.journal import Extras, Journal, Record
from tests.cluster.hosts import wait_until
from tests.sweeping import run_without_ray

SECRET = "dummysecret"
SETTINGS = {"positive": "identity", "negative": "perm-all-edges", "epochs": 2}
OWN = ("augmentations", {"flows": "digest"}, "code")


class Bucket:
    def __init__(self, port, name):
        self._query = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        self._name = name
        system, _ = pyarrow.fs.FileSystem.from_uri(f"{self.url('')}&allow_bucket_creation=true")
        system.create_dir(name)
        self._system = pyarrow.fs.SubTreeFileSystem(name, system)

    def url(self, key):
        return f"s3://dummykey:{SECRET}@{self._name}/{key}?{self._query}"

    def files(self):
        found = self._system.get_file_info(pyarrow.fs.FileSelector("", recursive=True))
        return {f.path: self._system.open_input_stream(f.path).read() for f in found if f.is_file}

    def write(self, key, content):
        with self._system.open_output_stream(key) as file:
            file.write(content)


@pytest.fixture(scope="module")
def port():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def bucket(port, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Bucket(port, tmp_path.name.replace("_", "-"))


@pytest.fixture
def machine(tmp_path):
    """A context in which commands run in another working directory, so with their own copy."""

    def enter(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return chdir(tmp_path / name)

    return enter


def claim(bucket):
    folder = s3.S3Folder.at(bucket.url("out"), *OWN)
    return folder, folder.claimed(Spec(study=OWN[0]), *OWN[1:])


def add_result(folder, seed):
    Journal(folder.journal_file).append(Record("trial", seed, "cpu", 1.0), Extras(), {})


def test_another_machine_resumes_from_the_bucket(bucket, machine, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        sweep, "write_report", lambda r: (r.results.folder.path / "results.csv").touch()
    )
    bucket.write("flows.csv", Traffic(flows=1000).write_csv(tmp_path / "flows.csv").read_bytes())
    command = (bucket.url("out"), "augmentations", bucket.url("flows.csv"))
    with machine("first"):
        run_without_ray(*command, seeds=1, **SETTINGS)
    earlier = bucket.files()["out/journal.jsonl"]
    with machine("second"):
        run_without_ray(*command, seeds=2, **SETTINGS)
    files, said = bucket.files(), capsys.readouterr().err
    assert files["out/journal.jsonl"].startswith(earlier)
    assert files["out/journal.jsonl"].count(b"\n") == 2 * earlier.count(b"\n") == 10
    assert {"out/results.csv", "out/best/model.safetensors"} <= set(files)
    assert "aws s3 sync s3://" in said and SECRET not in said
    assert not [name for name, content in files.items() if SECRET.encode() in content]

    with machine("third"), pytest.raises(InputError, match=r"^s3://\S+/out holds results of other"):
        run_without_ray(*command[:2], Traffic(flows=900).write_csv(tmp_path / "other.csv"))
    assert bucket.files() == files


def test_results_arrive_in_mid_sweep_and_a_second_machine_is_refused(bucket, machine, monkeypatch):
    monkeypatch.setattr(s3, "PUSH_SECONDS", 0.05)
    with machine("first"):
        folder, claimed = claim(bucket)
        with claimed:
            add_result(folder, 0)
            wait_until(lambda: bucket.files().get("out/journal.jsonl"), "the result is pushed")
            with machine("second"), pytest.raises(InputError, match="in use by another sweep"):
                claim(bucket)[1].__enter__()


def test_results_that_only_a_killed_driver_had_are_merged_in(bucket, machine):
    with machine("killed"):
        folder, claimed = claim(bucket)
        with claimed:
            add_result(folder, 0)
        add_result(folder, 1)
    expired = {"holder": {"host": "killed"}, "until": time.time() - 1}
    bucket.write("out/.lease", json.dumps(expired).encode())
    with machine("other"):
        folder, claimed = claim(bucket)
        with claimed:
            add_result(folder, 2)
    with machine("killed"), claim(bucket)[1]:
        pass
    lines = bucket.files()["out/journal.jsonl"].splitlines()
    assert sorted(json.loads(line)["record"]["seed"] for line in lines) == [0, 1, 2]


def test_someone_elses_files_are_left_alone(bucket, machine):
    bucket.write("out/results.csv", b"mine")
    with machine("first"), pytest.raises(InputError, match=r"already has a results\.csv"):
        claim(bucket)[0].refuse_other_results(*OWN)
