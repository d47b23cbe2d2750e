import csv
import shlex
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from ids.flows.simulate import Traffic
from sweeps.analysis.results import Results
from sweeps.methods import report_of
from sweeps.report.commands import command
from sweeps.report.sections import sections
from sweeps.report.tables import Table
from sweeps.report.writing import write_report
from sweeps.spec.options import parse_assignments
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec
from sweeps.store.folder import SweepFolder
from tests.browsing import browser_page
from tests.sweeping import run_without_ray

MARKUP = "=<img src=x onerror=alert(1)>$_{%"
OUT_OF_SIGHT = """[...document.querySelectorAll("td")]
    .filter(cell => cell.getBoundingClientRect().right > innerWidth).map(cell => cell.innerText)"""
FIGURE_SCALES = "[...document.images].map(image => image.width / image.getAttribute('width'))"
QUICK = {"seeds": 2, "epochs": 3, "width": 8}
PAIRS = {"positive": ["identity", "drop-nodes"], "negative": ["perm-all-edges", "mask-edges"]}


@pytest.fixture(scope="module")
def swept(flows_file, tmp_path_factory):
    """On two datasets, one with a name that HTML, spreadsheets and LaTeX would each obey."""
    folder = tmp_path_factory.mktemp("report")
    marked = Traffic(1500, seed=1).write_csv(folder / f"{MARKUP}.csv")
    return run_without_ray(folder / "out", "augmentations", marked, flows_file, **QUICK, **PAIRS)


def published(results):
    return [t for t in sections(report_of(results))["results"] if t.name == "published"]


def html_of(results):
    return (results.folder.path / "report.html").read_text(encoding="utf-8")


def test_the_verdict_comes_first_and_every_figure_and_table_is_a_file_too(swept):
    html, folder = html_of(swept), swept.folder.path
    parts = (
        "verdict",
        "figure-heatmap",
        "controls",
        "ranking",
        "curves",
        "recall",
        "data",
        "reproduce",
    )
    places = [html.index(f'id="{part}"') for part in parts]
    assert places == sorted(places)
    assert all(swept.finished(d)["name"].iloc[0] in html[: places[1]] for d in swept.datasets)
    for name in ("heatmap", "controls", "curves"):
        assert (folder / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")

    ranking = pd.read_csv(folder / "tables/ranking-flows.csv")
    assert list(ranking["f1"][:4]) == pytest.approx(list(swept.finished("flows")["f1"]))
    assert f"{ranking['f1'][0]:.3f}" in (folder / "tables/ranking-flows.tex").read_text()
    recall = pd.read_csv(folder / "tables/recall-flows.csv", index_col="class")["winner"]
    seeds = swept.details(swept.winner("flows"))
    assert recall["scan"] == pytest.approx(sum(s["recall_by_class"]["scan"] for s in seeds) / 2)


def test_a_users_text_stays_text(swept):
    assert "<img src=x" not in html_of(swept)
    assert "&lt;img src=x" in html_of(swept)
    with (swept.folder.path / "summary.csv").open() as file:
        assert f"'{MARKUP}" in {row["dataset"] for row in csv.DictReader(file)}
    frame = pd.DataFrame({"class": ["[1]\\input{x} 5% & $a_b^~#\n"]})
    title, *_, row, _, _ = Table("name", "a\n\\input{x}", frame).latex().splitlines()
    assert title == r"% a \input{x}"
    assert row == (
        r"{[}1{]}\textbackslash{}input\{x\} 5\% \& \$a\_b\textasciicircum{}\textasciitilde{}\#  \\"
    )


def test_the_command_in_the_report_asks_for_the_same_sweep(swept):
    words = shlex.split(command(swept.spec))
    first = words.index("--set")
    settings = parse_assignments(words[first + 1 :: 2])
    asked = Spec(study=words[2], data=words[3:first], set=settings)
    assert resolve(asked).spec == swept.spec
    assert set(settings) == {*QUICK, *PAIRS, "executor"}
    remote = Spec(study="rates", data=["https://me:secret@host/flows.csv?token=secret"])
    assert command(remote) == "sweeps run rates https://host/flows.csv"


@pytest.mark.parametrize("kept", [0, 5])
def test_a_running_sweep_has_a_report_that_says_so(swept, tmp_path, kept):
    folder = SweepFolder(shutil.copytree(swept.folder.path, tmp_path / "copy"))
    lines = folder.journal_file.read_bytes().splitlines(keepends=True)
    folder.journal_file.write_bytes(b"".join(lines[:kept]))
    write_report(report_of(results := Results.read(folder)))
    assert f"unfinished: {len(lines) - kept} results to come" in html_of(results)


def test_failures_are_listed_with_their_reason(flows_file, tmp_path):
    pair = {key: values[0] for key, values in PAIRS.items()}
    results = run_without_ray(tmp_path, "augmentations", flows_file, lr=1e30, **QUICK, **pair)
    assert "there is no winner" in html_of(results)
    assert "diverged" in html_of(results).split('id="failures"')[1]


def test_published_figures_stand_beside_ours_only_for_the_papers_data_and_protocol(swept, tmp_path):
    # Simulated flows that pose as the download, to see the table that it would get.
    posing = tmp_path / "NF-UNSW-NB15-v2.csv"
    Traffic(1500).frame().drop(columns="Dataset").to_csv(posing, index=False)
    pair = {"positive": "mask-all-edges", "negative": "drop-nodes"}
    paper = run_without_ray(tmp_path, "augmentations", posing, preset="paper", **QUICK, **pair)
    (table,) = published(paper)
    ours = paper.summary.set_index("name")
    assert list(table.frame["published"]) == [91.02, 1.8, 1.8]
    assert table.frame["ours"][0] == 100 * ours["f1"]["identity / perm-all-edges"]
    assert table.frame["ours"][1] == ours["f1_gain"]["mask-all-edges / drop-nodes"]
    assert "Published by Bilot" in html_of(paper)

    unpublished = replace(paper, spec=paper.spec.model_copy(update={"preset": None}))
    other_data = replace(swept, spec=swept.spec.model_copy(update={"preset": "paper"}))
    assert published(unpublished) == published(other_data) == []


def test_replay_has_score_matrices_and_the_papers_figures(real_flows, tmp_path):
    tasks = (real_flows / "cicids2017-web-attacks.zip", real_flows / "unsw-nb15-head.csv")
    one = {"buffer": 20, "sampler": "mean-of-feature", "sample": 0.2}
    results = run_without_ray(tmp_path, "buffer", *tasks, preset="paper", **QUICK, **one)
    finetuned = results.summary.set_index("strategy").loc["finetune", ["f1_task_1", "f1_task_2"]]
    matrix = pd.read_csv(tmp_path / "tables/matrix-finetune.csv", index_col=0)
    assert list(matrix.iloc[-1]) == pytest.approx(list(finetuned))
    stage = pd.read_csv(tmp_path / "tables/published.csv", index_col="stage").loc["fine-tuned"]
    assert list(stage["published, %"]) == [44, 94]
    assert list(stage["our macro F1, %"]) == pytest.approx(list(100 * finetuned))


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 800, 390])
def test_the_report_opens_in_a_browser_by_itself(swept, tmp_path, width):
    alone = tmp_path / "report.html"
    alone.write_text(html_of(swept), encoding="utf-8")
    fetched, complaints = [], []
    with browser_page(width) as page:
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(alone.as_uri())
        assert MARKUP in page.inner_text("#verdict")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(OUT_OF_SIGHT) == []
        assert min(page.evaluate(FIGURE_SCALES)) >= 0.7  # so that 8 pt is 8.5 px at least
        links = page.evaluate("[...document.links].map(a => a.getAttribute('href'))")
    assert [url for url in fetched if not url.startswith("data:")] == [alone.as_uri()]
    assert not complaints
    assert all((swept.folder.path / link).is_file() for link in links)


@pytest.mark.slow
def test_the_table_of_all_configurations_sorts_and_filters(swept):
    candidates = swept.finished("flows")
    with browser_page() as page:
        page.goto((swept.folder.path / "report.html").as_uri())
        table = page.locator(".ranking").last
        scores = table.locator('tbody tr:visible [data-heading="test F1"]')
        for descending in (True, False):
            table.get_by_role("button", name="test F1").first.click()
            shown = list(map(float, scores.all_inner_texts()))
            assert shown == sorted(shown, reverse=descending)
            assert len(shown) == len(candidates) + 4  # and the controls
        table.get_by_role("searchbox").fill("MASK drop-nodes")
        expected = candidates.set_index("name")["f1"]["drop-nodes / mask-edges"]
        assert scores.all_inner_texts() == [f"{expected:.3f}"]


def test_heatmaps_share_a_scale_and_mark_their_winners(swept):
    figure = report_of(swept).presentation.figures(swept)["heatmap"]
    maps = [ax for ax in figure.axes if ax.images]
    assert len({ax.images[0].get_clim() for ax in maps}) == 1
    for ax, dataset in zip(maps, swept.datasets, strict=True):
        (mark,) = (patch for patch in ax.patches if patch.get_gid() == "winner")
        column, row = mark.center
        pair = ax.get_yticklabels()[row].get_text(), ax.get_xticklabels()[column].get_text()
        assert " / ".join(pair) == swept.finished(dataset)["name"].iloc[0]
