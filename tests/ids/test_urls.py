import pytest

from ids.errors import InputError, NoSuchFile
from ids.urls import clean_message, clean_url, hiding_credentials, open_bucket

QUERY = "?endpoint_override=127.0.0.1:9&scheme=http&region=us-east-1"
CLEANED = {
    "https://me:secret@host/a.csv?access_token=secret#secret": "https://host/a.csv",
    "https://secret@host:8080/a.csv#secret": "https://host:8080/a.csv",
    "https://host?mail=secret@example.org": "https://host",
    "https://host:8080/me@example.org/a.csv": "https://host:8080/me@example.org/a.csv",
    "http://[::1]:8080/me@example.org": "http://[::1]:8080/me@example.org",
    "postgresql+psycopg://me:se@cr#et@host/db": "postgresql+psycopg://host/db",
    "postgresql://me:se?cr/et@host/db": "postgresql://host/db",
    "postgresql://me:12#secret@host/db": "postgresql://host/db",
    "mysql+pymysql://me:se@cr/et@host/db": "mysql+pymysql://host/db",
    "postgresql://me:se@cr/et@host/db?password=a@secret": "postgresql://host/db",
    "postgresql://host:5432/db?user=me@lab&password=secret": "postgresql://host:5432/db",
    "s3://lab/me@example.org/a.csv": "s3://lab/me@example.org/a.csv",
    "s3://key:secret@lab/me@example.org/a.csv": "s3://lab/me@example.org/a.csv",
    "s3://key:12/secret@lab/a.csv": "s3://lab/a.csv",
    "sqlite:////home/me@lab/mlflow.db": "sqlite:////home/me@lab/mlflow.db",
    "runs/me@lab/which?/#1.csv": "runs/me@lab/which?/#1.csv",
}


@pytest.mark.parametrize(("url", "cleaned"), CLEANED.items())
def test_a_url_loses_its_secrets_and_nothing_else(url, cleaned):
    assert clean_url(url) == cleaned
    assert clean_message(f"at '{url}': why? See {url}.") == f"at '{cleaned}': why? See {cleaned}."


def test_a_query_is_dropped_even_apart_from_its_scheme():
    assert clean_message("gave up on /api?token=secret (refused)") == "gave up on /api (refused)"


def test_an_error_keeps_its_class_and_loses_its_secrets():
    url = "s3://dummykey:dummysecret@lab/my flows.csv#dummytoken"
    with pytest.raises(NoSuchFile) as caught, hiding_credentials(url):
        raise NoSuchFile(f"dummykey cannot find {url}")
    assert str(caught.value) == "… cannot find s3://lab/my flows.csv"


@pytest.mark.parametrize("key", ["day 1/é@100%.csv", "day%201/%C3%A9@100%25.csv"])
def test_a_key_may_be_written_as_it_is(key, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    system, path = open_bucket(f"s3://dummykey:dummy/secret@lab/{key}{QUERY}")
    assert (system.type_name, path) == ("s3", "lab/day 1/é@100%.csv")


def test_only_buckets_are_opened():
    with pytest.raises(InputError, match="https://host/a is not an s3://"):
        open_bucket("https://me:secret@host/a")
