import shutil
import threading
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest

from ids.errors import InputError
from ids.flows.read import ReadOptions, identify, read_flows

ENDINGS = ("csv", "csv.gz", "csv.bz2", "csv.xz", "csv.zip", "parquet", "jsonl")


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, double_precision=15)
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.fixture
def download(frame, tmp_path):
    """A folder of parts that differ in container and in the order of their columns."""
    folder = tmp_path / "lab"
    folder.mkdir()
    save(frame[:40], folder / "day2.csv")
    save(frame[40:90][frame.columns[::-1]], folder / "day10.csv.gz")
    save(frame[90:], folder / "day11.parquet")
    for companion in ("README.txt", "NUSW-NB15_features.csv", ".DS_Store"):
        (folder / companion).write_text("No.,Name\n")
    return folder


@pytest.mark.parametrize("ending", ENDINGS)
def test_container_changes_neither_table_nor_sample(
    frame, clean, assert_same, tmp_path, request, ending
):
    sampled = read_flows(frame, sample=0.5, sample_seed=3)
    request.getfixturevalue("small_blocks")
    path = save(frame, tmp_path / f"lab.v2.{ending}")
    table = read_flows(path)
    assert_same(table, clean)
    assert table.name == "lab.v2"
    assert_same(read_flows(path, sample=0.5, sample_seed=3), sampled)


def test_a_sample_is_seeded_and_in_file_order(frame):
    numbered = frame.assign(IN_BYTES=np.arange(len(frame)))
    one, other = (read_flows(numbered, sample=0.5, sample_seed=seed) for seed in (0, 1))
    rows = one.features["IN_BYTES"].astype(int)
    assert 40 < len(rows) < 80
    assert (np.diff(rows) > 0).all()
    assert list(one.hosts.names[one.hosts.source]) == list(frame["IPV4_SRC_ADDR"][rows])
    assert list(rows) != list(other.features["IN_BYTES"])


def test_folder_glob_and_zip_of_parts(download, clean, assert_same):
    archive = shutil.make_archive(download.parent / "all", "zip", download)
    for data in (download, f"{download}/day*", archive):
        assert_same(read_flows(data), clean)
    assert read_flows(download).name == "lab"
    assert "README.txt" in read_flows(download).reading.passed_over


def test_parts_must_have_the_same_columns(download, frame):
    save(frame.drop(columns=["MIN_TTL", "Dataset"]), download / "day12.csv")
    with pytest.raises(InputError, match=r"day12.csv lacks .* ignore_columns='MIN_TTL'"):
        read_flows(download)
    assert len(read_flows(download, ReadOptions(ignore_columns="MIN_TTL"))) == 2 * len(frame)


def test_a_fault_is_placed_in_its_part(download, frame):
    save(frame[:3].assign(Label=[0, 0, 7]), download / "day3.csv")
    with pytest.raises(InputError, match=r"day3.csv, row 4"):
        read_flows(download)


def test_a_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "flows.xlsx", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "")
    with pytest.raises(InputError, match="save it as CSV"):
        read_flows(tmp_path / "flows.xlsx")


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_a_dataframe_of_any_types(frame, clean, assert_same, dtype):
    assert_same(read_flows(frame.astype(dtype)), clean)


def test_progress_rises_to_the_total(download, small_blocks):
    calls = []
    read_flows(download, progress=lambda *call: calls.append(call))
    total = sum(part.stat().st_size for part in download.glob("day*"))
    assert len(calls) > 3
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)


def test_the_digest_is_of_content_and_options(frame, tmp_path):
    path, copy = (save(frame, tmp_path / name) for name in ("a.csv", "b.csv"))
    table = read_flows(path)
    assert identify(path) == ("a", table.digest) == (table.name, identify(copy)[1])
    changed = frame.assign(Label=1 - frame["Label"])
    others = [identify(save(changed, copy)), identify(path, ReadOptions(ignore_columns="MIN_TTL"))]
    others += [identify(frame), identify(changed)]
    assert len({table.digest, *(digest for _, digest in others)}) == 5


@pytest.fixture
def bucket(download, monkeypatch):
    """`download` as the bucket `lab` of a server on loopback, which speaks enough S3 to read."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    objects = {f"/lab/flows/{file.name}": file.read_bytes() for file in download.iterdir()}
    objects["/lab/me@lab/day 2.csv"] = objects["/lab/flows/day2.csv"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            url = url._replace(path=unquote(url.path))
            status, body = (200, objects[url.path]) if url.path in objects else (404, b"")
            if "list-type" in url.query:
                prefix = "/lab/" + parse_qs(url.query).get("prefix", [""])[0]
                listed = "".join(
                    f"<Contents><Key>{key[5:]}</Key><Size>{len(content)}</Size></Contents>"
                    for key, content in objects.items()
                    if key.startswith(prefix)
                )
                listed += f"<KeyCount>{listed.count('<Key>')}</KeyCount>"
                status, body = 200, f"<ListBucketResult>{listed}</ListBucketResult>".encode()
            elif status == 200 and (span := self.headers["Range"]):
                first, last = map(int, span.removeprefix("bytes=").split("-"))
                status, body = 206, body[first : last + 1]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *arguments):
            """Keeps the tests quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def s3_url(endpoint, key):
    query = f"endpoint_override={endpoint}&scheme=http&region=us-east-1"
    return f"s3://dummykey:dummysecret@lab/{key}?{query}"


def test_s3(bucket, download, clean, assert_same):
    for key in ("flows", "flows/day*"):
        table = read_flows(s3_url(bucket, key))
        assert_same(table, clean)
        assert table.digest == identify(download)[1]
        assert "dummy" not in repr((table.name, table.reading))


def test_an_s3_key_with_a_space_and_an_at_sign(bucket):
    table = read_flows(s3_url(bucket, "me@lab/day 2.csv") + "#dummytoken")
    assert (table.name, len(table)) == ("day 2", 40)
    assert table.reading.files == ["s3://lab/me@lab/day 2.csv"]


def test_http(bucket):
    table = read_flows(f"http://dummykey:dummysecret@{bucket}/lab/flows/day2.csv?token=dummytoken")
    assert (table.name, len(table)) == ("day2", 40)
    assert "dummy" not in repr(table.reading)


@pytest.mark.parametrize("key", ["flows/absent.csv", "flows/README.txt"])
def test_no_credential_reaches_a_message(bucket, key):
    http = f"http://dummykey:dummysecret@{bucket}/lab/{key}?token=dummytoken"
    for url in (s3_url(bucket, key), http, f"nosuch://dummykey:dummysecret@lab/{key}"):
        with pytest.raises(InputError, match=key) as caught:
            read_flows(url)
        assert "dummy" not in "".join(traceback.format_exception(caught.value))


def test_a_file_name_need_not_be_utf_8(frame, tmp_path):
    table = read_flows(save(frame, tmp_path / "caf\udce9.csv"))
    assert (table.name, len(table)) == ("caf\\udce9", len(frame))
