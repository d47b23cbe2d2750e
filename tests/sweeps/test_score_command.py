"""What `sweeps score` takes and gives."""

import gzip
import io
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pytest
from moto.server import ThreadedMotoServer
from typer.testing import CliRunner

import sweeps
from ids.errors import InputError
from ids.flows.simulate import Traffic
from sweeps.cli import app
from sweeps.files import replacing
from sweeps.scoring.file_formats import FileFormat
from sweeps.scoring.schemas import SCORES
from tests.sweeping import COMMAND, environment

HEADER = "score,attack,file,row,time,source,source_port,destination,destination_port,flow_id\n"
RELEASED = "score,attack\n0.5,0\n"


def score(*arguments, stdin=None):
    return CliRunner().invoke(app, ["score", *map(str, arguments)], stdin, catch_exceptions=False)


def listed(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def zeek_flows(flows=400):
    rng = np.random.default_rng(0)
    attack = rng.random(flows) < 0.2
    return pd.DataFrame(
        {
            "ts": 1_700_000_000.25 + np.arange(flows),
            "uid": [f"C{n}" for n in range(flows)],
            "id.orig_h": [f"10.0.0.{n}" for n in rng.integers(1, 30, flows)],
            "id.orig_p": rng.integers(1024, 65536, flows),
            "id.resp_h": [f"10.0.1.{n}" for n in rng.integers(1, 9, flows)],
            "id.resp_p": rng.choice([53, 443], flows),
            "proto": rng.choice(["tcp", "udp"], flows),
            "duration": rng.random(flows).round(3),
            "orig_bytes": rng.integers(40, 400, flows) * np.where(attack, 1000, 1),
            "resp_bytes": rng.integers(40, 400, flows),
            "orig_pkts": rng.integers(1, 9, flows),
            "resp_pkts": rng.integers(1, 9, flows),
            "label": np.where(attack, "Malicious", "Benign"),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring") / "model"
    sweeps.train(zeek_flows(), sees="flow", pooling="source").save(folder)
    return folder


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zeek_flows().to_csv("conn.csv", index=False)
    return tmp_path / "conn.csv"


def test_each_score_says_which_flow_it_is(model, log):
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join([*lines[:3], "\n", "," * 12 + "\n", *lines[3:]]))
    score(model, "conn.csv", "--out", "scores.csv")
    scored, flows = pd.read_csv("scores.csv", parse_dates=["time"]), zeek_flows()

    assert list(scored["row"]) == [2, 3, *range(6, 404)]
    assert set(scored["file"]) == {"conn.csv"}
    assert list(scored["time"]) == list(pd.to_datetime(flows["ts"], unit="s", utc=True))
    own = ["source", "source_port", "destination", "destination_port", "flow_id"]
    theirs = ["id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "uid"]
    assert scored[own].to_numpy().tolist() == flows[theirs].to_numpy().tolist()
    expected = sweeps.load_model(model).score(flows)
    pd.testing.assert_frame_equal(scored[["score", "attack"]], expected, check_dtype=False)


def _zstd_csv(name):
    return pd.read_csv(pa.input_stream(name))


def _json_lines(name):
    return pd.read_json(name, lines=True)


@pytest.mark.parametrize(
    ("name", "read"),
    {
        "s.parquet": pd.read_parquet,
        "s.jsonl": _json_lines,
        "s.JSON": _json_lines,
        "s.ndjson.xz": _json_lines,
        "s.csv.gz": pd.read_csv,
        "s.bz2": pd.read_csv,
        "s.csv.zst": _zstd_csv,
        "s.tsv": pd.read_table,
        "s.2024-01-31": pd.read_csv,
    }.items(),
)
def test_the_extension_says_the_format_and_a_second_run_replaces_the_first(model, log, name, read):
    score(model, log, "--out", "plain.csv")
    score(model, log, log, "--out", name)
    score(model, log, "--out", name)
    found, plain = (
        frame.assign(time=pd.to_datetime(frame["time"]))
        for frame in (read(name), pd.read_csv("plain.csv"))
    )
    pd.testing.assert_frame_equal(found, plain, check_dtype=False)


@pytest.mark.parametrize("name", ["s.xlsx", "s.csv.zip", "s.parquet.gz", "s.tar.gz", "s.feather"])
def test_a_format_that_is_not_written_is_refused_and_not_faked(model, log, name):
    with pytest.raises(InputError, match=r"cannot write \..* files: end"):
        score(model, log, "--out", name)
    assert listed() == ["conn.csv"]


@pytest.mark.parametrize("name", ["csv", "tsv", "jsonl"])
def test_text_stays_text_across_blocks(name):
    odd = ["=1+1", "@a", "+b", "-c", "-12", 'say "a",\tb\\', "é\x1b"]
    words = ["plain"] * 70_000 + odd + [None]
    table, file = pa.table({"n": range(len(words)), "word": words}), io.BytesIO()
    with FileFormat(name).writer(file, table.schema) as write:
        write(table)
    file.seek(0)
    if name == "jsonl":
        assert [json.loads(line).get("word") for line in file] == words
    else:
        found = pd.read_csv(file, sep="," if name == "csv" else "\t")
        assert list(found["n"]) == list(range(len(words)))
        assert list(found["word"][70_000:-1]) == [f"'{word}" for word in odd[:4]] + odd[4:]


def test_each_file_is_a_graph_of_its_own_and_a_folder_is_one(model, log, tmp_path):
    flows, loaded = zeek_flows(), sweeps.load_model(model)
    (tmp_path / "day").mkdir()
    flows[:100].to_csv("day/1.csv", index=False)
    flows[100:].drop(columns=["uid"]).to_parquet("day/2.parquet")
    said = score(model, "day/1.csv", "day/2.parquet", "--out", "apart.parquet").stdout
    score(model, "day", "--out", "joined.parquet")
    apart, joined = pd.read_parquet("apart.parquet"), pd.read_parquet("joined.parquet")

    assert "of 100 flows flagged" in said and "of 300 flows flagged" in said
    alone = pd.concat([loaded.score(flows[:100]), loaded.score(flows[100:])])
    assert list(apart["score"]) == list(alone["score"]) != list(joined["score"])
    assert list(joined["score"]) == list(loaded.score(flows)["score"])
    assert list(apart["file"]) == ["day/1.csv"] * 100 + ["day/2.parquet"] * 300
    assert list(apart["row"]) == list(joined["row"]) == [*range(2, 102), *range(1, 301)]


def test_in_a_pipe_only_data_goes_to_standard_output(model, log, tmp_path):
    (tmp_path / "loud.py").write_text("print('loaded')")
    done = subprocess.run(
        [*COMMAND, "score", model, "-", "--out", "-", "--plugin", "loud.py"],
        input=gzip.compress(log.read_bytes()),
        capture_output=True,
        env=environment(tmp_path),
        check=True,
    )
    scored = pd.read_csv(io.BytesIO(done.stdout))
    assert (len(scored), set(scored["file"])) == (400, {"stdin"})
    assert f"{scored['attack'].sum()} of 400 flows flagged" in done.stderr.decode()
    assert not (tmp_path / "-").exists()


def test_alerts_on_standard_output_are_json_lines(model, log):
    done = score(model, "-", "--alerts", "-", "--out", "s.csv", stdin=log.read_bytes())
    alerts = [json.loads(line) for line in done.stdout.splitlines()]
    assert sum(alert["flows"] for alert in alerts) == pd.read_csv("s.csv")["attack"].sum() > 0


def test_named_pipes_are_read_and_written_and_stay_pipes(model, log, tmp_path):
    source, sink = tmp_path / "in", tmp_path / "out"
    os.mkfifo(source)
    os.mkfifo(sink)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(source.write_bytes, log.read_bytes())
        written = pool.submit(sink.read_text)
        score(model, source, "--out", sink)
    assert len(written.result().splitlines()) == 401
    assert sink.is_fifo()


@pytest.mark.parametrize("text", ["", "ts,id.orig_h,id.resp_h,proto,duration,orig_bytes\n"])
def test_an_empty_log_gives_empty_outputs(model, log, tmp_path, text):
    score(model, log, "--out", "s.csv", "--alerts", "a.jsonl")
    (tmp_path / "quiet.log").write_text(text)
    assert (
        "quiet: no flows."
        in score(model, "quiet.log", "--out", "s.csv", "--alerts", "a.jsonl").stdout
    )
    assert ((tmp_path / "s.csv").read_text(), (tmp_path / "a.jsonl").read_text()) == (HEADER, "")
    score(model, "-", "--out", "s.parquet", stdin=text)
    assert list(pd.read_parquet("s.parquet")) == SCORES.names
    score(model, "quiet.log", log, "--out", "s.csv", "--alerts", "a.jsonl")
    assert len(pd.read_csv("s.csv")) == 400
    assert list(sweeps.load_model(model).score("quiet.log")) == ["score", "attack"]


def test_without_an_output_it_only_reports(model, log):
    assert "Add --out FILE" in score(model, log).stdout
    assert listed() == ["conn.csv"]


@pytest.mark.parametrize("name", ["s.csv", "s.parquet", "s.csv.gz"])
def test_the_two_columns_of_release_0_1_are_replaced_and_stay_private(model, log, tmp_path, name):
    (out := tmp_path / name).write_text(RELEASED)
    out.chmod(0o600)
    (tmp_path / f"link-{name}").symlink_to(out)
    score(model, log, "--out", f"link-{name}")
    assert len(pd.read_parquet(out) if "parquet" in name else pd.read_csv(out)) == 400
    assert out.stat().st_mode & 0o777 == 0o600


def test_a_file_is_private_also_while_it_is_written(tmp_path):
    (path := tmp_path / "file").write_text("old")
    path.chmod(0o440)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o440)


def test_nothing_else_is_replaced(model, log, tmp_path):
    zeek_flows().to_parquet("flows.parquet")
    zeek_flows().to_json("flows.jsonl.gz", orient="records", lines=True)
    (tmp_path / "notes.csv").write_text("score,attack,verdict\n0.5,1,real\n")
    (tmp_path / "photo").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/empty.log").touch()
    shutil.copy(log, "logs")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    others = ("flows.parquet", "flows.jsonl.gz", "notes.csv", "photo", "logs/empty.log", "new/")
    for option in ("--out", "--alerts"):
        for name in others:
            with pytest.raises(InputError, match="choose another"):
                score(model, "logs", option, name)
    for both in ("same.csv", "-"):
        with pytest.raises(InputError, match="name the same file"):
            score(model, log, "--out", both, "--alerts", both)
    with pytest.raises(InputError, match="only once"):
        score(model, "-", "-")
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["s.csv.gz", "s.parquet"])
def test_a_bad_file_among_several_leaves_the_earlier_outputs(model, log, tmp_path, name):
    score(model, log, "--out", name, "--alerts", "a.jsonl")
    (tmp_path / "bad.csv").write_text("name,age\nann,3\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="bad"):
        score(model, log, log, "bad.csv", "--out", name, "--alerts", "a.jsonl")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_no_url_or_tilde_becomes_a_local_folder(model, log, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    score(model, log, "--out", "~/s.csv")
    with pytest.raises(InputError, match=r"^cannot write to ftp://127.0.0.1/s.csv:"):
        score(model, log, "--out", "ftp://me:secret@127.0.0.1/s.csv")
    for verb in ("fit", "update"):
        arguments = [verb, str(model), str(log), "--out", "s3://me:secret@bucket/model"]
        with pytest.raises(InputError, match="local folder, and s3://bucket/model is a URL"):
            CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (listed(), listed("home")) == (["conn.csv", "home"], ["s.csv"])


def test_in_a_job_a_tilde_is_the_home_that_outlasts_it(model, log, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "temporary"))
    monkeypatch.setenv("SWEEPS_REAL_HOME", str(tmp_path / "home"))
    assert f"Scores: {tmp_path}/home/s.csv" in score(model, log, "--out", "~/s.csv").stdout
    CliRunner().invoke(app, ["fit", str(model), str(log), "--out", "~/new"], catch_exceptions=False)
    assert (listed(), listed("home")) == (["conn.csv", "home"], ["new", "s.csv"])


@pytest.fixture
def s3_url(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    query = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
    yield lambda key: f"s3://dummykey:dummysecret@{key}?{query}"
    server.stop()


def test_outputs_go_to_a_bucket_under_the_same_rules(model, log, tmp_path, s3_url):
    system, _ = pyarrow.fs.FileSystem.from_uri(f"{s3_url('scores')}&allow_bucket_creation=true")
    system.create_dir("scores")
    Traffic(10).frame().to_parquet("scores/flows.parquet", filesystem=system)
    outputs = ("--out", s3_url("scores/my day.parquet"), "--alerts", s3_url("scores/a.jsonl.gz"))
    score(model, log, log, *outputs)
    said = score(model, log, *outputs).stdout
    (tmp_path / "bad.csv").write_text("name,age\nann,3\n")
    with pytest.raises(InputError, match="bad"):
        score(model, log, log, "bad.csv", *outputs)

    scored = pd.read_parquet("scores/my day.parquet", filesystem=system)
    alerts = system.open_input_stream("scores/a.jsonl.gz").read().splitlines()
    assert len(scored) == 400
    assert sum(json.loads(alert)["flows"] for alert in alerts) == scored["attack"].sum()
    assert "Scores: s3://scores/my day.parquet\n" in said
    for key, why in (("scores/flows.parquet", "holds no scores"), ("absent/s.csv", "cannot write")):
        with pytest.raises(InputError, match=why) as refusal:
            score(model, log, "--out", s3_url(key))
        assert "dummysecret" not in str(refusal.value)
    assert listed() == ["bad.csv", "conn.csv"]


DNS_LOG = "#separator \\x09\n#path\tdns\n#fields\tts\tquery\n1\texample.org\n"
DNS_JSON = '{"_path": "dns", "ts": 1, "id.orig_h": "a", "id.resp_h": "b", "proto": "udp"}\n'


@pytest.mark.parametrize("text", [DNS_LOG, DNS_JSON])
@pytest.mark.parametrize("data", ["logs/dns.1.log", "logs"])
def test_another_of_zeeks_logs_is_no_empty_log(model, log, tmp_path, text, data):
    (tmp_path / "logs").mkdir()
    for name in ("dns.1.log", "dns.2.log"):
        (tmp_path / "logs" / name).write_text(text)
    (tmp_path / "s.csv").write_text(RELEASED)
    with pytest.raises(InputError, match="conn"):
        score(model, data, "--out", "s.csv")
    assert (tmp_path / "s.csv").read_text() == RELEASED


def test_a_log_of_other_events_says_why_it_has_no_flows(model, caplog):
    score(model, "-", stdin='{"timestamp": "0", "event_type": "stats", "stats": {"uptime": 8}}\n')
    assert "no record's event_type is 'flow'" in caplog.text
