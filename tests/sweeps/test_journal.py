import pytest

from ids.errors import InputError
from sweeps.store.journal import Extras, Journal, Record


def append(journal, seed, **fields):
    record = Record("trial", seed, "cpu", 1.0, {"f1": seed / 7}, **fields)
    journal.append(record, Extras({"loss": [(0, seed / 3)]}), {})
    return record


@pytest.fixture
def path(tmp_path):
    journal = Journal(tmp_path / "journal.jsonl")
    for seed in range(3):
        append(journal, seed)
    return tmp_path / "journal.jsonl"


def test_a_journal_cut_at_any_byte_keeps_its_whole_records_and_takes_more(path):
    whole = path.read_bytes()
    for size in range(0, len(whole) + 1, 3):
        path.write_bytes(whole[:size])
        journal, kept = Journal(path), whole[:size].count(b"\n")
        assert len(journal) == kept
        for seed in range(kept, 3):
            append(journal, seed)
        assert path.read_bytes() == whole


def test_a_last_record_with_a_hole_in_it_is_torn_too(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:-30] + bytes(29) + b"\n")
    journal = Journal(path)
    assert journal.get("trial", 2) is None
    append(journal, 2)
    assert path.read_bytes() == whole


def test_damage_before_the_last_record_is_named_and_left_alone(path):
    path.write_bytes(damaged := b"x" + path.read_bytes())
    with pytest.raises(InputError, match="line 1 is damaged"):
        Journal(path)
    assert path.read_bytes() == damaged


def test_the_later_record_of_a_seed_counts(path):
    journal = Journal(path)
    append(journal, 5, failure="its worker died", retry=True)
    record = append(journal, 5)
    assert Journal(path).get("trial", 5) == record
    assert Journal(path).extras("trial", 5).curves == {"loss": [[0, 5 / 3]]}


def test_a_second_writer_that_no_lock_stopped_destroys_nothing(path):
    first, second = Journal(path), Journal(path)
    record = append(first, 3)
    with pytest.raises(InputError, match="in use by another sweep"):
        append(second, 4)
    assert Journal(path).get("trial", 3) == record
