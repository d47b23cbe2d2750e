import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from ids.errors import InputError
from sweeps.tracking.ui import serve
from tests.browsing import browser_page
from tests.sweeping import COMMAND, environment, run_without_ray


@contextmanager
def serving(folder):
    """Yields the printed links by name, and the addresses that the server listens on."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (log := folder / "ui.log").open("w") as file:
        command = [*COMMAND, "ui", "--port", str(port)]
        server = psutil.Popen(
            command, cwd=folder, env=environment(folder), stdout=file, stderr=subprocess.STDOUT
        )
    try:
        deadline = time.monotonic() + 300
        while not (addresses := listening(server)) or "report:" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        lines = (line.split() for line in log.read_text().splitlines())
        yield {words[0]: words[1] for words in lines if len(words) == 2}, addresses
    finally:
        family = [*server.children(recursive=True), server]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def listening(server):
    found = set()
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            found |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return found


def test_a_missing_store_is_not_created(tmp_path):
    with pytest.raises(InputError, match="run a sweep"):
        serve(f"sqlite:///{tmp_path}/mlflow.db", 5000)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_printed_links_open_the_ranked_runs_their_charts_and_the_report(flows_file, tmp_path):
    settings = {"positive": ["identity", "drop-nodes"], "negative": "perm-all-edges", "epochs": 3}
    store = f"sqlite:///{tmp_path}/runs/mlflow.db"
    results = run_without_ray(
        tmp_path / "out", "augmentations", flows_file, tracking_uri=store, seeds=2, **settings
    )
    ranked = results.finished("flows")
    with serving(tmp_path) as (links, addresses), browser_page(2000) as page:
        assert addresses == {"127.0.0.1"}
        page.goto(links["runs:"])
        scores = page.locator('.ag-row [col-id="metrics.`val_score`"]')
        scores.nth(1).wait_for()
        assert list(map(float, scores.all_inner_texts())) == pytest.approx(
            list(ranked["val_score"])
        )
        assert page.locator('.ag-row[row-index="0"]').get_by_text(ranked["name"].iloc[0]).count()
        assert all(page.get_by_role("link", name=name).count() for name in ranked["name"])

        page.goto("about:blank")
        page.goto(links["runs:"] + "&compareRunsMode=CHART")
        page.locator(".parcoords").get_by_text("positive").wait_for()

        page.goto(links["report:"])
        assert (
            ranked["name"].iloc[0] in page.frame_locator("iframe").locator("#verdict").inner_text()
        )
        report = page.frame_locator("iframe")
        report.get_by_text("summary.csv", exact=True).click()
        assert report.locator("a[href]").count() == 0  # following one would blank the frame
        assert report.locator("#verdict").is_visible()
