"""The cache of prepared data."""

import numpy as np
import pandas as pd
import pytest

from sweeps.data import datasets, disk_cache
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Prepares a file, and counts in `load.reads` how often one was really read."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(disk_cache, "_WORTH_CACHING_SECONDS", 0)
    real = datasets.read

    def counted(*arguments):
        load.reads += 1
        return real(*arguments)

    def load(file, code="code", **settings):
        resolved = resolve(Spec.of({"study": "augmentations", "data": file, "set": settings}))
        (source,) = datasets.find_sources(resolved).values()
        return datasets.Loader(source, resolved, code).load(next(resolved.configs()))[0]

    load.reads = 0
    monkeypatch.setattr(datasets, "read", counted)
    return load


def test_only_the_same_content_settings_and_code_are_served_from_it(load, flows_file, tmp_path):
    first, again = load(flows_file), load(flows_file, epochs=3)
    assert load.reads == 1
    np.testing.assert_array_equal(again.training.flows.features, first.training.flows.features)
    shorter = tmp_path / flows_file.name
    pd.read_csv(flows_file)[:-1].to_csv(shorter, index=False)
    load(shorter)
    load(flows_file, split_seed=1)
    load(flows_file, features="one-hot")
    load(flows_file, code="mended")
    assert load.reads == 5
    assert disk_cache.cache_folder().stat().st_mode & 0o077 == 0


def test_the_readers_warnings_are_given_for_cached_data_too(load, flows_file, tmp_path, caplog):
    pd.read_csv(flows_file).assign(mystery=1).to_csv(tmp_path / "wider.csv", index=False)
    for _ in range(2):
        caplog.clear()
        load(tmp_path / "wider.csv")
        assert caplog.text.count("mystery") == 1
    assert load.reads == 1


def test_it_stays_within_its_size(load, flows_file, monkeypatch):
    load(flows_file)
    (entry,) = disk_cache.cache_folder().iterdir()
    monkeypatch.setattr(disk_cache, "CACHE_BYTES", 1.5 * entry.stat().st_size)
    load(flows_file, split_seed=1)
    assert len(list(disk_cache.cache_folder().iterdir())) == 1


def test_cached_arrays_reach_ray_without_a_copy_for_each_worker(load, flows_file):
    data = load(flows_file)
    rest, arrays = disk_cache.split_off_arrays(data)
    assert data.training.flows.features.nbytes in map(len, arrays)
    assert len(rest) < data.held_out.flows.features.nbytes / 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:100],
        lambda whole: whole[:-1000],
        lambda whole: whole[: len(whole) // 2].ljust(len(whole), b"\0"),
    ],
    ids=["empty", "cut in its header", "cut in an array", "zeros after a power cut"],
)
def test_a_damaged_entry_is_prepared_again(load, flows_file, damage):
    expected = load(flows_file).held_out.flows.features.copy()
    (entry,) = disk_cache.cache_folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        np.testing.assert_array_equal(load(flows_file).held_out.flows.features, expected)
    assert load.reads == 2
