import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.read import ReadOptions, read_flows
from ids.flows.reading import delimited, records
from ids.flows.simulate import Traffic


@pytest.fixture(scope="session")
def frame():
    """Simulated NetFlow, with fractions in one column. Tests must not change it."""
    flows = Traffic(flows=120, hosts=12, links=20, attack_share=0.3).frame()
    return flows.assign(SRC_TO_DST_SECOND_BYTES=flows["SRC_TO_DST_SECOND_BYTES"] / 7)


@pytest.fixture(scope="session")
def clean(frame):
    return read_flows(frame)


@pytest.fixture(scope="session")
def assert_same():
    def check(table, expected):
        assert (table.format, table.simulated) == (expected.format, expected.simulated)
        assert table.categorical == expected.categorical
        pd.testing.assert_frame_equal(
            pd.DataFrame(table.features), pd.DataFrame(expected.features), check_exact=True
        )
        for side in ("source", "destination"):
            found, wanted = (t.hosts.names[getattr(t.hosts, side)] for t in (table, expected))
            np.testing.assert_array_equal(found, wanted)
        np.testing.assert_array_equal(table.labels.attack, expected.labels.attack)
        assert list(table.labels.classes) == list(expected.labels.classes)
        np.testing.assert_array_equal(table.time, expected.time)

    return check


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        path = tmp_path / "flows.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_flows(path, ReadOptions(**options))

    return read


@pytest.fixture
def refusal(read_text):
    """The one line with which a file is refused."""

    def message(text, **options):
        with pytest.raises(InputError) as caught:
            read_text(text, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(records, "BLOCK_ROWS", 17)
