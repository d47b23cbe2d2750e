import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweeps
from ids.errors import InputError
from ids.evaluation.metrics import Ranking
from ids.evaluation.thresholds import threshold_at
from ids.flows.blocks import in_blocks
from ids.flows.encode import FeatureEncoder
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.results import CHOSEN_ON
from sweeps.cli import app
from tests.sweeping import environment, run_command, run_without_ray

LABELS = ["Label", "Attack"]
PLUGIN = """
import numpy as np
from ids.contrastive.augmentations import AUGMENTATIONS
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.edits import Edges

@AUGMENTATIONS.register("negated")
def negated(graph, rate, draws):
    return Edges(graph.source, graph.destination, -graph.edge_features)

@DETECTORS.register("length")
class Length:
    fit = staticmethod(lambda points, rng: {"settings": np.array([0])})
    score = staticmethod(lambda state, rows: np.linalg.norm(rows, axis=1)[None])
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def roc_auc(scored, table):
    attack = table.labels.attack
    return Ranking.of(scored["score"].to_numpy(), attack, ~attack).roc_auc()


@pytest.fixture(scope="module")
def swept(flows_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    pairs = {"positive": "identity", "negative": ["perm-all-edges", "mask-edges"]}
    return run_without_ray(out, "augmentations", flows_file, seeds=2, epochs=5, **pairs)


@pytest.fixture(scope="module")
def best(swept):
    return swept.folder.best(swept.datasets[0])


@pytest.fixture(scope="module")
def replay_model(tmp_path_factory):
    tasks = (Traffic(2000, 200, 600, 0.15, period=period).frame() for period in (1, 2))
    folder = tmp_path_factory.mktemp("replay") / "model"
    sweeps.train(*tasks, method="replay", epochs=60).save(folder)
    return folder


def test_the_winner_loaded_by_mlflow_in_a_new_process_scores_as_in_the_sweep(
    swept, best, flows_file, tmp_path
):
    table = sweeps.read_flows(flows_file)
    split = split_flows(table, sweeps.load_model(best).trained.config)
    held_out = pd.read_csv(flows_file).iloc[split.held_out]
    held_out.drop(columns=LABELS).to_csv(tmp_path / "held-out.csv", index=False)
    script = (
        "import sys, mlflow.pyfunc, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]);"
        "model.predict(pandas.read_csv('held-out.csv')).to_csv('scores.csv')"
    )
    offline = environment(tmp_path) | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([sys.executable, "-c", script, best], cwd=tmp_path, env=offline, check=True)

    scored, attack = pd.read_csv(tmp_path / "scores.csv"), table.labels.attack[split.held_out]
    tested = (attack & split.test, ~attack & split.test)
    rows = swept.rows[swept.rows["trial"] == swept.winner(swept.datasets[0]).key]
    in_sweep = rows.loc[rows[CHOSEN_ON].idxmax()]
    assert Ranking.of(scored["attack"].to_numpy(), *tested).at(0.5)["f1"] == in_sweep["f1"]
    assert Ranking.of(scored["score"].to_numpy(), *tested).pr_auc() == in_sweep["pr_auc"]


def test_score_follows_the_input_and_needs_neither_labels_nor_known_hosts(best, tmp_path):
    flows = Traffic(800, period=1).frame()
    strangers = flows.drop(columns=LABELS)[::-1]
    for side in ("IPV4_SRC_ADDR", "IPV4_DST_ADDR"):
        strangers[side] = "host " + strangers[side].astype(str)
    said, scored = {}, {}
    for name, frame in {"labelled": flows, "strangers": strangers}.items():
        frame.to_csv(tmp_path / name, index=False)
        said[name] = command("score", best, tmp_path / name, "--out", tmp_path / "scores.csv")
        scored[name] = pd.read_csv(tmp_path / "scores.csv")

    assert list(scored["labelled"])[:2] == ["score", "attack"]
    reversed_, labelled = (scored[name][["score", "attack"]] for name in ("strangers", "labelled"))
    np.testing.assert_allclose(reversed_[::-1], labelled, rtol=1e-5)
    assert (
        f"ROC-AUC {roc_auc(scored['labelled'], sweeps.read_flows(flows)):.3f}" in said["labelled"]
    )
    assert "F1" not in said["strangers"]
    alerts = scored["labelled"]["attack"].groupby(flows["IPV4_SRC_ADDR"]).sum()
    first_listed = said["labelled"].split("mean score")[1].split()[0]
    assert alerts[first_listed] == alerts.max() > 0


def test_a_large_table_is_encoded_in_blocks_as_it_is_whole(flows_file):
    table = sweeps.read_flows(flows_file).take(np.arange(70_001) % 2999)
    encoder = FeatureEncoder.fit(table, np.arange(1000))
    np.testing.assert_array_equal(in_blocks(encoder.transform, table), encoder.transform(table))


def test_a_model_of_early_unsw_traffic_ranks_later_traffic(real_flows):
    model = sweeps.train(real_flows / "unsw-nb15-head.csv")
    later = model.read(real_flows / "unsw-nb15-nine-classes.csv")
    assert roc_auc(model.score(later), later) >= 0.9


def test_a_model_holds_no_address(best, flows_file):
    saved = b"".join(file.read_bytes() for file in best.iterdir())
    assert not any(name.encode() in saved for name in sweeps.read_flows(flows_file).hosts.names)


def test_a_threshold_cannot_part_equal_scores():
    scores = np.repeat([3.0, 2.0, 1.0], [2, 10, 88])
    assert [threshold_at(scores, rate) for rate in (0.001, 0.03, 0.1)] == [3, 2.5, 1.5]


def test_fit_reads_no_label_and_keeps_its_alert_rate_on_the_next_flows(flows_file, tmp_path):
    settings = {"features": "paper", "sees": "flow", "detector": "nearest-neighbour"}
    sweeps.train(flows_file, **settings).save(tmp_path / "old")
    flows = Traffic(8000, seed=3).frame()
    flows[:4000].drop(columns=LABELS).to_csv(tmp_path / "today.csv", index=False)
    arguments = (tmp_path / "today.csv", "--alert-rate", 0.05, "--out", tmp_path / "new")
    said = command("fit", tmp_path / "old", *arguments)

    fitted = sweeps.load_model(tmp_path / "new")
    tomorrow = fitted.score(flows[4000:])
    assert 0.03 < tomorrow["attack"].mean() < 0.07
    assert "features=standard, fit_on=all" in said
    assert "metrics" not in fitted.origin
    with_labels = sweeps.load_model(tmp_path / "old").fit(flows[:4000], 0.05)
    pd.testing.assert_frame_equal(with_labels.score(flows[4000:]), tomorrow)


def test_fit_does_not_take_repeated_attacks_for_normal(real_flows):
    flows = sweeps.read_flows(real_flows / "nf-cicids2018-v3-sample.csv")
    model = sweeps.train(flows, sees="flow", detector="nearest-neighbour").fit(flows)
    assert roc_auc(model.score(flows), flows) > 0.75


def test_update_learns_a_task_and_says_what_is_kept(replay_model, tmp_path):
    new = Traffic(2000, 200, 600, 0.15, period=3).write_csv(tmp_path / "new.csv")
    said = command("update", replay_model, new, "--out", tmp_path / "updated")
    updated = sweeps.load_model(tmp_path / "updated")
    found = updated.origin["update"]
    assert found["new"]["f1_after"] > found["new"]["f1_before"]
    assert len(found["old"]) == 2 and "No figure rose" not in said
    assert all(f"{task['f1_after']:.3f}" in said for task in found["old"])
    assert len(updated.trained.scorer.tasks) == 3
    assert "2,000 flows" in command("score", tmp_path / "updated", new, "--out", tmp_path / "s.csv")


def test_update_says_so_if_training_gained_nothing(tmp_path):
    flows = Traffic(2000, 200, 600, 0.15).frame()
    flows["IN_BYTES"] = 10 ** (2 + 6 * flows["Label"])  # so that no flow is ever misjudged
    flows.to_csv(tmp_path / "day.csv", index=False)
    sweeps.train(flows, method="trees", trees=20, left_out=0).save(tmp_path / "old")
    said = command("update", tmp_path / "old", tmp_path / "day.csv", "--out", tmp_path / "new")
    assert "No figure rose" in said


def test_update_says_what_became_of_a_few_corrections(replay_model, tmp_path):
    Traffic(2000, 200, 600, 0.15, period=3).frame()[:5].to_csv(tmp_path / "five.csv", index=False)
    said = command("update", replay_model, tmp_path / "five.csv", "--out", tmp_path / "updated")
    assert "Corrections added: 5." in said and "overrules" not in said
    assert len(sweeps.load_model(tmp_path / "updated").trained.corrections) == 5


def test_update_counts_labels_that_contradict_each_other(replay_model, tmp_path):
    flows = Traffic(2000, 200, 600, 0.15, period=3).frame().query("Label == 0")[:3]
    both = pd.concat([flows, flows[:2].assign(Label=1, Attack="Scan")])
    both.to_csv(tmp_path / "both.csv", index=False)
    said = command("update", replay_model, tmp_path / "both.csv", "--out", tmp_path / "updated")
    assert "tell the two flows apart: 2." in " ".join(said.split())
    assert sweeps.load_model(tmp_path / "updated").score(flows)["attack"].tolist() == [1, 1, 0]


def test_update_fails_and_saves_nothing_if_the_model_gets_clearly_worse(replay_model, tmp_path):
    flows = Traffic(2000, 200, 600, 0.15, period=1).frame()
    flows.assign(Label=1, Attack="Scan").to_csv(tmp_path / "wrong.csv", index=False)
    done = run_command(tmp_path, "update", replay_model, "wrong.csv", "--out", "updated")
    assert done.returncode == 2 and not (tmp_path / "updated").exists()
    assert "f1 before" in done.stdout and "nothing was saved" in done.stderr


def test_each_method_names_the_command_that_retrains_it(best, replay_model, flows_file):
    with pytest.raises(InputError, match="use `fit`"):
        sweeps.load_model(best).update(flows_file)
    with pytest.raises(InputError, match="use `update`"):
        sweeps.load_model(replay_model).fit(flows_file)


def test_out_never_replaces_an_input_or_a_foreign_folder(best, flows_file, tmp_path):
    model, data = shutil.copytree(best, tmp_path / "model"), shutil.copy(flows_file, tmp_path)
    (tmp_path / "link.csv").symlink_to(data)
    (foreign := tmp_path / "foreign").mkdir()
    (foreign / "model.json").write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for verb, outs in {
        "score": (data, tmp_path / "link.csv", tmp_path, model / "scores.csv", f"{data}/a"),
        "fit": (data, tmp_path, model, model / "new", foreign),
    }.items():
        for out in outs:
            with pytest.raises(InputError, match="choose another"):
                command(verb, model, data, "--out", out)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "upgrade ids-sweeps"),
        ({"checksum": 1}, "is damaged"),
        ({"space": {}}, "is damaged"),
        ({"config": None}, "is damaged"),
        ({"threshold": "high"}, "not a number"),
    ],
)
def test_a_later_or_damaged_model_is_refused(best, tmp_path, change, message):
    description = shutil.copytree(best, tmp_path / "model") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    with pytest.raises(InputError, match=message):
        sweeps.load_model(tmp_path / "model")


def test_a_model_reads_a_table_as_its_sweep_did_even_without_the_label_column():
    rng = np.random.default_rng(0)
    flows = pd.DataFrame(
        {
            "a": rng.choice(list("uvwx"), 600),
            "b": rng.choice(list("yz"), 600),
            "size": rng.exponential(100, 600),
            "service": rng.choice(["web", "mail", "7"], 600),
            "outcome": rng.choice(["fine", "bad"], 600),
        }
    )
    roles = {"source_column": "a", "destination_column": "b", "label_column": "outcome"}
    model = sweeps.train(flows, sees="flow", benign_label="fine", **roles)
    scored = model.score(flows)
    pd.testing.assert_frame_equal(model.score(flows.drop(columns="outcome")), scored)
    for few in (flows[flows["service"] == "7"], flows[flows["outcome"] == "bad"]):
        pd.testing.assert_frame_equal(model.score(few), scored.loc[few.index])


def test_only_a_plug_in_that_scoring_calls_is_needed_to_score(flows_file, tmp_path, monkeypatch):
    from ids.contrastive.augmentations import AUGMENTATIONS
    from ids.contrastive.detectors import DETECTORS
    from sweeps.spec import plugins

    def unload():
        del AUGMENTATIONS["negated"], DETECTORS["length"]
        plugins.load.cache_clear()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    plugins.load(plugins.Plugin.read("mine.py"))
    sweeps.train(flows_file, negative="negated", epochs=2).save("augmented")
    sweeps.train(flows_file, detector="length", epochs=2).save("detecting")
    unload()

    assert "flagged" in command("score", "augmented", flows_file, "--out", "scores.csv")
    for verb, model in (("fit", "augmented"), ("score", "detecting")):
        with pytest.raises(InputError, match=r"is not built in.*--plugin"):
            command(verb, model, flows_file, "--out", "new")
    said = command("score", "detecting", flows_file, "--out", "scores.csv", "--plugin", "mine.py")
    unload()
    assert "flagged" in said
