"""A model's rows, its reading options, and its folder when that is edited, replaced or served."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from ids import serving
from ids.errors import InputError
from ids.flows.simulate import Traffic
from sweeps.offline import forbid_reports
from tests.cluster.hosts import wait_until
from tests.sweeping import PROJECT, environment

FLOWS = Traffic(600, 60, 200, 0.2).frame()
RENAMED = FLOWS.rename(columns={"IPV4_SRC_ADDR": "who", "IPV4_DST_ADDR": "whom"})
ROLES = {"source_column": "who", "destination_column": "whom"}
REPLAY = {"method": "replay", "epochs": 5, "cut": "class", "tasks": 2}


@pytest.fixture(scope="module")
def model():
    return sweeps.train(FLOWS, epochs=2, width=8, sees="both")


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    """Models of both methods, in today's format and in format 1."""
    folder = tmp_path_factory.mktemp("saved")
    with tarfile.open(PROJECT / "tests/stored/format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    model.save(folder / "contrastive")
    sweeps.train(FLOWS, **REPLAY).save(folder / "replay")
    return folder


def edit(folder, keys, value):
    description = node = json.loads((folder / "model.json").read_text())
    *path, last = keys.split(".")
    for key in path:
        node = node[key]
    node[last] = value
    (folder / "model.json").write_text(json.dumps(description))


def with_empty_rows(text, empty):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:2], empty, "\n", *lines[2:300], "  \r\n", empty, *lines[300:], empty])


def test_a_dataframe_gets_a_row_for_each_of_its_rows(model):
    gaps = FLOWS.set_axis(np.arange(600) + np.arange(600) // 100 + 1).reindex(range(610))
    empty = gaps["IN_BYTES"].isna().to_numpy()
    gaps.index = [f"row {n // 2}" for n in range(610)]
    scored, expected = model.score(gaps), model.score(FLOWS)
    assert scored.index.equals(gaps.index) and scored.dtypes.equals(expected.dtypes)
    assert scored[~empty].to_numpy().tolist() == expected.to_numpy().tolist()
    assert scored["score"][empty].isna().all() and not scored["attack"][empty].any()
    assert list(model.score(gaps[empty])["attack"]) == [0] * 10
    assert model.score(FLOWS[:0]).shape == (0, 2)


@pytest.mark.parametrize("name", ["flows.csv", "flows.csv.gz", "flows.jsonl", "flows.parquet", ""])
def test_a_files_scores_line_up_with_the_rows_that_pandas_reads(model, tmp_path, name):
    text = with_empty_rows(FLOWS.to_csv(index=False), "," * (FLOWS.shape[1] - 1) + "\n")
    frame, path = pd.read_csv(io.StringIO(text)), tmp_path / name
    if name == "flows.csv":
        path.write_text(text)
    elif name == "flows.jsonl":
        path.write_text(with_empty_rows(FLOWS.to_json(orient="records", lines=True), "{}\n"))
        frame = pd.read_json(path, lines=True)
    elif name == "flows.csv.gz":
        frame.to_csv(path, index=False)
    elif name:
        frame.to_parquet(path)
    else:
        frame[:2].to_parquet(path / "1.parquet")
        frame[2:].to_csv(path / "2.csv", index=False)

    expected = model.score(frame).dropna()
    assert (len(frame), len(expected)) == (603, 600)
    for data in (path, model.read(path), sweeps.read_flows(path), sweeps.read_flows(frame)):
        pd.testing.assert_frame_equal(model.score(data), expected)
    sample = sweeps.read_flows(path, sample=0.5)
    assert list(frame["IN_BYTES"][model.score(sample).index]) == list(sample.features["IN_BYTES"])


@pytest.mark.parametrize("settings", [{"sees": "flow"}, REPLAY])
def test_a_model_reads_files_as_the_table_that_it_learnt_was_read(tmp_path, settings):
    RENAMED.to_csv(path := tmp_path / "flows.csv", index=False)
    table = sweeps.read_flows(path, **ROLES)
    sweeps.train(table, **settings).save(tmp_path / "model")
    trained = sweeps.load_model(tmp_path / "model")
    pd.testing.assert_frame_equal(trained.score(path), trained.score(table))

    other = sweeps.train(FLOWS, **settings)
    other = other.update(table) if settings is REPLAY else other.fit(table)
    pd.testing.assert_frame_equal(other.score(path), other.score(table))


def test_a_reading_option_that_comes_too_late_is_refused():
    table = sweeps.read_flows(RENAMED, **ROLES)
    with pytest.raises(InputError, match="give `ignore_columns` to read_flows"):
        sweeps.train(table, ignore_columns="MIN_TTL", **ROLES)


@pytest.mark.parametrize("name", ["contrastive", "replay", "fitted", "updated"])
def test_an_edited_threshold_moves_the_verdicts_and_no_score(saved, tmp_path, name):
    folder = shutil.copytree(saved / name, tmp_path / name)
    before = sweeps.load_model(folder).score(FLOWS)
    edit(folder, "threshold", threshold := before["score"].quantile(0.37))
    sweeps.load_model(folder).save(tmp_path / "again")
    for each in (folder, tmp_path / "again"):
        after = sweeps.load_model(each).score(FLOWS)
        assert after["score"].equals(before["score"])
        assert list(after["attack"]) == list(before["score"] > threshold) != list(before["attack"])


def test_a_tool_may_rewrite_the_description_in_its_own_style(model, saved, tmp_path):
    description = shutil.copytree(saved / "contrastive", tmp_path / "model") / "model.json"

    def number(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    content = json.loads(description.read_text(), parse_float=number)
    description.write_text(json.dumps(content, sort_keys=True), encoding="utf-8-sig")
    pd.testing.assert_frame_equal(
        sweeps.load_model(tmp_path / "model").score(FLOWS), model.score(FLOWS)
    )


@pytest.mark.parametrize("name", ["contrastive", "neighbours"])
@pytest.mark.parametrize(
    ("keys", "value"),
    [
        *(("threshold", value) for value in (None, True, float("nan"), 10**400)),
        *(("config.depth", value) for value in (10**9, 1.5)),
        *(("config.sees", value) for value in ("all", "flow", None)),
        ("config.epochs", "many"),
        ("config.method", []),
        ("origin", "here"),
        ("origin.seed", None),
        ("origin.plugins", 3),
        ("origin.reading", []),
        ("origin.reading.colour", "red"),
        ("origin.reading.label_column", 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_any_other_edit_is_refused_in_one_line_on_loading(saved, tmp_path, name, keys, value):
    edit(folder := shutil.copytree(saved / name, tmp_path / name), keys, value)
    with pytest.raises(InputError, match=r"\A.*(damaged|not a number).*\Z"):
        sweeps.load_model(folder)


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("contrastive", "config.pooling", "both"),
        ("contrastive", "scorer.scale", 2.5),
        ("augmentations/best", "config.depth", 2),
        ("replay", "space.0.columns", ["IN_BYTES"]),
        ("updated", "space.0.columns", ["IN_BYTES"]),
        ("updated", "space.0.values.PROTOCOL", [6]),
        ("updated", "space.width", 99),
        ("updated", "space.encoders", 0),
    ],
)
def test_a_description_that_does_not_fit_the_weights_is_refused(saved, tmp_path, name, keys, value):
    edit(folder := shutil.copytree(saved / name, tmp_path / name), keys, value)
    with pytest.raises(InputError, match="is damaged"):
        sweeps.load_model(folder)


@pytest.mark.parametrize("named", ["best", "."])
def test_a_model_is_loaded_whole_while_it_is_replaced(model, saved, tmp_path, named):
    models = [model, sweeps.load_model(saved / "replay")]
    model.save(tmp_path / "best")
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: [each.save(tmp_path / "best") for each in models * 30])
        thresholds = set()
        while not saving.done():
            thresholds.add(sweeps.load_model(tmp_path / named).trained.threshold)
    assert len(saving.result()) == 60
    assert thresholds and thresholds <= {each.trained.threshold for each in models}


def test_a_sweeps_folder_is_waited_for_between_its_two_winners(model, tmp_path, monkeypatch):
    (tmp_path / ".saving-1").mkdir()
    model.save(new := tmp_path / ".saving-1/new")
    monkeypatch.setattr("time.sleep", lambda _: new.exists() and new.rename(tmp_path / "best"))
    assert sweeps.load_model(tmp_path).trained.threshold == model.trained.threshold


def test_an_interrupted_save_leaves_the_old_model(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    rename = Path.rename

    def interrupted(path, target):
        if path.name == "new":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace(model, origin={}).save(tmp_path / "model")
    assert sweeps.load_model(tmp_path / "model").origin["dataset"] == "flows"


def test_a_replaced_model_stays_private(model, tmp_path):
    model.save(folder := tmp_path / "model")
    modes = {folder: 0o700, folder / "model.safetensors": 0o600}
    for path, mode in modes.items():
        path.chmod(mode)
    model.save(folder)
    assert {path: path.stat().st_mode & 0o777 for path in modes} == modes


@pytest.mark.parametrize("name", ["contrastive", "fitted"])
def test_mlflows_model_takes_flows_and_reads_no_file(saved, name):
    forbid_reports()
    import mlflow.pyfunc

    served, path = mlflow.pyfunc.load_model(saved / name), str(saved / "later.csv")
    expected = sweeps.load_model(saved / name).score(FLOWS)
    for sent in (FLOWS, FLOWS.to_dict("records"), FLOWS.to_dict("list")):
        pd.testing.assert_frame_equal(served.predict(sent), expected)
    assert len(served.predict(FLOWS.to_dict("records")[0])) == 1
    for sent in (path, Path(path), f"file://{path}", [path], np.array(path), None):
        with pytest.raises(InputError, match="reads no file"):
            served.predict(sent)


def test_mlflow_finds_the_environment_and_the_signature(saved):
    forbid_reports()
    import mlflow.models
    import mlflow.pyfunc

    folder = str(saved / "contrastive")
    assert mlflow.models.Model.load(folder).signature.outputs.input_names() == ["score", "attack"]
    requirements = Path(mlflow.pyfunc.get_model_dependencies(folder)).read_text()
    assert requirements.startswith("ids-sweeps")
    assert f"mlflow=={mlflow.__version__}\n" in requirements
    assert "mlflow==" in Path(mlflow.pyfunc.get_model_dependencies(folder, "conda")).read_text()


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (None, "ids-sweeps==9.1"),
        ({"url": "file:///src/ids"}, "ids-sweeps @ file:///src/ids"),
        (
            {
                "url": "https://me:secret@git.example/ids",
                "vcs_info": {"vcs": "git", "commit_id": "a1"},
            },
            "ids-sweeps @ git+https://git.example/ids@a1",
        ),
    ],
)
def test_the_environment_gets_the_package_from_where_it_came(tmp_path, monkeypatch, source, line):
    (installed := tmp_path / "ids_sweeps-9.1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: ids-sweeps\nVersion: 9.1\n")
    (installed / "INSTALLER").write_text("pip")
    if source:
        (installed / "direct_url.json").write_text(json.dumps(source))
    monkeypatch.syspath_prepend(tmp_path)
    assert serving.mlflow_files.__wrapped__()["requirements.txt"].splitlines()[0] == line


@pytest.mark.slow
def test_mlflow_serves_the_folder(model, saved, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body, kind="application/json"):
        url, text = (
            f"http://127.0.0.1:{port}/invocations",
            body if "csv" in kind else json.dumps(body),
        )
        with client.open(
            urllib.request.Request(url, text.encode(), {"Content-Type": kind})
        ) as reply:
            return pd.DataFrame(json.load(reply)["predictions"])

    def is_up():
        assert server.poll() is None
        with suppress(OSError), client.open(f"http://127.0.0.1:{port}/ping"):
            return True

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    command = f"mlflow models serve --env-manager local -h 127.0.0.1 -p {port} -m".split()
    server = subprocess.Popen(
        [sys.executable, "-m", *command, saved / "contrastive"],
        cwd=tmp_path,
        env=environment(tmp_path) | quiet | {"PATH": path},
        start_new_session=True,
    )
    try:
        wait_until(is_up, "the server answers")
        records = FLOWS.to_dict("records")
        for scored in (
            post({"dataframe_split": FLOWS.to_dict("split")}),
            post({"dataframe_records": records}),
            post({"instances": records}),
            post({"inputs": FLOWS.to_dict("list")}),
            post(FLOWS.to_csv(index=False), "text/csv"),
        ):
            pd.testing.assert_frame_equal(scored, model.score(FLOWS), check_dtype=False)
        for key in ("inputs", "instances"):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                post({key: str(saved / "later.csv")})
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@pytest.mark.parametrize("order", ["shuffled", "sliced", "named", "in parts"])
def test_scores_keep_the_index_of_a_frame_or_a_parquet_file(model, tmp_path, order):
    frame = FLOWS[100::2] if order == "sliced" else FLOWS.sample(frac=1, random_state=0)
    frame = frame.rename(index="flow {}".format) if order == "named" else frame
    if order == "in parts":
        frame[:50].to_parquet((path := tmp_path) / "1.parquet")
        frame[50:].to_parquet(path / "2.parquet")
    else:
        frame.to_parquet(path := tmp_path / "flows.parquet")
    expected = model.score(pd.read_parquet(path))
    for data in (path, sweeps.read_flows(path), sweeps.read_flows(frame), model.read(frame)):
        pd.testing.assert_frame_equal(model.score(data), expected)
    sample = sweeps.read_flows(path, sample=0.5)
    assert list(frame["IN_BYTES"][model.score(sample).index]) == list(sample.features["IN_BYTES"])
