"""Data and results on s3://, which a server on loopback plays."""

import json
import time
from contextlib import ExitStack, chdir
from unittest.mock import patch

import pyarrow.fs
import pytest
from moto.server import ThreadedMotoServer

import sweeps
from ids import training
from ids.errors import InputError
from ids.flows.simulate import Traffic
from sweeps.spec.spec import Spec
from sweeps.store import bucket as buckets
from sweeps.store import s3, uploads
from sweeps.store.journal import Extras, Journal, Record
from tests.cluster.hosts import wait_until
from tests.sweeping import run_without_ray, without_figures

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
    with without_figures():
        yield Bucket(port, tmp_path.name.replace("_", "-"))


@pytest.fixture
def machine(tmp_path):
    """A context in which commands run in another working directory, so with their own copy."""

    def enter(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return chdir(tmp_path / name)

    return enter


def claim(bucket):
    folder = s3.S3Folder.at(bucket.url("out"), *OWN)
    return folder, folder.claimed(Spec(study=OWN[0], set={"seeds": 1}), *OWN[1:])


def add_result(folder, seed):
    Journal(folder.journal_file).append(Record("trial", seed, "cpu", 1.0), Extras(), {})


def let_lease_run_out(bucket):
    lease = json.loads(bucket.files()["out/.lease"]) | {"until": time.time() - 1}
    bucket.write("out/.lease", json.dumps(lease).encode())


def seeds_in(bucket):
    lines = bucket.files()["out/journal.jsonl"].splitlines()
    return sorted(json.loads(line)["record"]["seed"] for line in lines)


def before_writing(name, action):
    """A context in which `action` comes between a driver's decision to write and its request."""
    write, waiting = buckets.Bucket.write, [action]

    def delayed(self, written, *others, **named):
        if written == name and waiting:
            waiting.pop()()
        return write(self, written, *others, **named)

    return patch.object(buckets.Bucket, "write", delayed)


@pytest.fixture
def run(bucket, machine, tmp_path):
    data = Traffic(flows=1000).write_csv(tmp_path / "flows.csv")

    def run(on, out="out", **settings):
        with machine(on):
            url = bucket.url(out)
            return run_without_ray(url, "augmentations", data, seeds=1, **SETTINGS | settings)

    return run


def test_another_machine_resumes_from_the_bucket(bucket, machine, tmp_path, capsys):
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
    monkeypatch.setattr(uploads, "PUSH_SECONDS", 0.05)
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
    let_lease_run_out(bucket)
    with machine("other"):
        folder, claimed = claim(bucket)
        with claimed:
            add_result(folder, 2)
    with machine("killed"), claim(bucket)[1]:
        pass
    assert seeds_in(bucket) == [0, 1, 2]


def test_someone_elses_files_are_left_alone(bucket, machine):
    bucket.write("out/results.csv", b"mine")
    with machine("first"), pytest.raises(InputError, match=r"already has a results\.csv"):
        claim(bucket)[0].refuse_other_results(*OWN)


@pytest.mark.parametrize("used_before", [False, True])
def test_of_two_drivers_that_find_the_lease_free_one_gets_it(bucket, machine, used_before):
    if used_before:
        with machine("earlier"), claim(bucket)[1]:
            pass
    with machine("quick"):
        folder, quick = claim(bucket)
    with machine("slow"), ExitStack() as running:
        overtaken = before_writing(".lease", lambda: running.enter_context(quick))
        with overtaken, pytest.raises(InputError, match="in use by another sweep"):
            claim(bucket)[1].__enter__()
        add_result(folder, 0)
    assert seeds_in(bucket) == [0]


@pytest.mark.parametrize("asleep_before", [".lease", "journal.jsonl"])
def test_a_driver_that_wakes_after_its_lease_ran_out_destroys_nothing(
    bucket, machine, asleep_before
):
    def take_over():
        let_lease_run_out(bucket)
        with machine("other"):
            folder, claimed = claim(bucket)
            with claimed:
                add_result(folder, 1)

    with machine("sleeper"):
        folder, claimed = claim(bucket)
        claimed.__enter__()
        add_result(folder, 0)
        with before_writing(asleep_before, take_over), pytest.raises(OSError, match="taken over"):
            claimed.__exit__(None, None, None)
        assert seeds_in(bucket) == [1]
        with claim(bucket)[1]:
            assert seeds_in(bucket) == [0, 1]


def test_an_upload_that_arrives_late_is_kept_beside_the_next_drivers(bucket, machine):
    with machine("next"):
        folder, claimed = claim(bucket)
        with claimed:
            add_result(folder, 0)
            late = folder.journal_file.read_bytes().replace(b'"seed":0', b'"seed":1')
            bucket.write("out/journal.jsonl", late)
    assert seeds_in(bucket) == [0, 1]


def test_a_failed_upload_is_said_at_once_and_at_the_end(bucket, machine, monkeypatch):
    monkeypatch.setattr(uploads, "PUSH_SECONDS", 0.05)
    monkeypatch.setattr(uploads, "say", (said := []).append)
    with machine("first"):
        folder, claimed = claim(bucket)
        claimed.__enter__()
        monkeypatch.setattr(folder.bucket, "_bucket", "one-that-was-deleted")
        wait_until(lambda: said, "the failure is said")
        with pytest.raises(OSError, match=r"the upload failed: .* are safe in") as failure:
            claimed.__exit__(None, None, None)
    (line,) = said
    assert line.startswith("An upload failed") and SECRET not in line + str(failure.value)


def test_a_store_that_ignores_conditions_is_refused(bucket, machine):
    def unconditional(params, **_):
        params.pop("IfMatch", params.pop("IfNoneMatch", None))

    with machine("first"):
        folder, claimed = claim(bucket)
        folder.bucket._client.meta.events.register("before-parameter-build.s3.*", unconditional)
        with pytest.raises(InputError, match="ignores conditional writes"):
            claimed.__enter__()


def test_earlier_commands_stay_in_the_bucket_and_nothing_is_stale(bucket, run):
    run("first", width=8)
    first = bucket.files()
    run("second", lr=1e30)
    files = bucket.files()
    assert not [name for name in files if name.startswith("out/best/")]
    del first["out/.lease"]
    for name, content in first.items():
        assert files[name.replace("out/", "out/earlier/1/")] == content

    with patch.object(training, "train", side_effect=AssertionError("nothing is left to train")):
        assert run("first", width=8).failures.empty
    files = bucket.files()
    assert files["out/best/model.safetensors"] == first["out/best/model.safetensors"]
    run("third", width=8)
    assert bucket.files().keys() == files.keys()


def test_a_winner_that_was_never_uploaded_is_kept(bucket, run):
    run("first", width=8)
    with patch.object(uploads.Uploads, "following", return_value=ExitStack()):
        run("first", width=4)
    run("second", width=2)
    folder = run("first", width=2).folder
    kept = [sweeps.load_model(each.path).trained.config.width for each in folder.earlier()]
    assert kept == [8, 4]
    assert "out/earlier/2/best/model.safetensors" in bucket.files()


def test_a_model_whose_upload_was_cut_off_is_replaced(bucket, run):
    run("first")
    whole = bucket.files()["out/best/model.json"]
    bucket.write("out/best/model.json", b"")
    assert run("second").saved_origin("flows")
    assert (
        json.loads(bucket.files()["out/best/model.json"])["checksum"]
        == json.loads(whole)["checksum"]
    )


def test_a_key_may_have_spaces_and_an_at_sign(bucket, run, capsys):
    run("first", "my results/me@monday")
    assert "my results/me@monday/best/model.json" in bucket.files()
    assert "/my results/me@monday' DIR" in capsys.readouterr().err
    run("second", "my%20results/me@monday/")
    assert "results already there" in capsys.readouterr().err
