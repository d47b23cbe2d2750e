import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.profile import profile
from ids.flows.read import read_flows
from ids.flows.shared import shared_table

COUNTS = {  # format, flows, hosts, attacks
    "unsw-nb15-head.csv": ("UNSW-NB15", 20_000, 42, 1_572),
    "unsw-nb15-nine-classes.csv": ("UNSW-NB15", 4_330, 41, 3_830),
    "nf-cicids2018-v3-sample.csv": ("NetFlow", 17_651, 3_171, 897),
    "nf-bot-iot-v2-sample.csv.gz": ("NetFlow", 278_781, 37, 277_496),
    "cicids2017-web-attacks.zip": ("CICFlowMeter", 7_267, 1_499, 2_180),
    "iot23-conn.log.labeled": ("Zeek", 23_145, 49, 21_222),
    "forms/unsw-nb15-headerless.csv": ("UNSW-NB15", 3_400, 41, 117),
    "forms/cicids2017-friday-head.csv": ("CICFlowMeter", 299, 58, 0),
    "forms/cicids2017-no-hosts.csv": ("CICFlowMeter", 2_000, 0, 0),
    "forms/unsw-nb15-no-hosts.csv": ("UNSW-NB15", 1_000, 0, 639),
    "forms/ctu13.binetflow": ("Argus", 531, 405, 0),
}


@pytest.mark.parametrize("file", COUNTS)
def test_counts_and_shared_quantities(real_flows, file):
    table = read_flows(real_flows / file)
    found = profile(table)
    assert (found["format"], found["flows"], found["hosts"], found["attacks"]) == COUNTS[file]
    assert found["warnings"] == []
    shared = shared_table(table).features
    assert all(np.isfinite(shared[name]).all() for name in shared if name != "protocol")
    assert 40 <= np.median(shared["packet_bytes"][shared["packets"] > 0]) <= 1500
    assert shared["duration_seconds"].max() < 86_400


def test_numbers_equal_those_of_pandas(real_flows):
    path = real_flows / "unsw-nb15-nine-classes.csv"
    table, expected = read_flows(path), pd.read_csv(path, na_values=" ")
    expected.columns = expected.columns.str.replace(" ", "")
    for name in table.features.keys() - table.categorical:
        np.testing.assert_array_equal(table.features[name], expected[name].astype("float32"))


def test_the_list_of_features_is_no_flow_file(real_flows):
    with pytest.raises(InputError, match="no known format"):
        read_flows(real_flows / "forms/NUSW-NB15_features.csv")


@pytest.mark.parametrize(
    ("file", "giveaway"),
    [
        ("unsw-nb15-head.csv", "sttl"),
        ("nf-cicids2018-v3-sample.csv", "start time"),
        ("cicids2017-web-attacks.zip", "source 845"),
    ],
)
def test_known_giveaways_are_found(real_flows, file, giveaway):
    assert giveaway in [one["name"] for one in profile(read_flows(real_flows / file))["giveaways"]]
