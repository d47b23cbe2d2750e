import re

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.profile import profile
from ids.flows.read import ReadOptions, read_flows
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

EXPORTS = {  # format, flows, attacks, unlabelled, whether it has times
    "exports/argus-man.binetflow": ("Argus", 3, 0, 0, True),
    "exports/cic-morning.csv": ("CICFlowMeter", 2, None, 2, True),
    "exports/cic2017-attempted.csv": ("CICFlowMeter", 8, 2, 0, True),
    "exports/cidds-2.1M.csv": ("nfdump", 7, 0, 3, True),
    "exports/cidds-ports.csv": ("nfdump", 5, 0, 3, True),
    "exports/corelight-mixed.json": ("Zeek", 3, None, 3, True),
    "exports/ecs.json": ("table", 3, None, 3, True),
    "exports/edge-iiot.csv": ("table", 3, 2, 0, False),
    "exports/hikari.csv": ("table", 8, 4, 0, False),
    "exports/luflow-outlier.csv": ("LUFlow", 7, 2, 2, True),
    "exports/luflow.csv": ("LUFlow", 5, 2, 0, True),
    "exports/nfdump.csv": ("nfdump", 5, None, 5, True),
    "exports/nfstream.csv": ("NFStream", 5, None, 5, True),
    "exports/pycic-seconds.csv": ("Python cicflowmeter (seconds)", 3, 0, 0, False),
    "exports/suricata-blank-line.json": ("Suricata", 4, None, 4, True),
    "exports/suricata-flows.json": ("Suricata", 3, None, 3, True),
    "exports/toniot-late-text.csv": ("TON_IoT", 302, 301, 0, True),
    "exports/vpc-nodata.csv": ("AWS VPC", 4, None, 4, True),
    "exports/vpc.log": ("AWS VPC", 4, None, 4, True),
    "exports/westermo.csv": ("table", 5, None, 5, True),
    "exports/zat-duration.parquet": ("Zeek", 5, None, 5, True),
    "later/cic2017": ("CICFlowMeter", 8_109, 3_109, 0, True),
    "later/ctu-campus": ("Zeek", 20_058, 11_525, 423, True),
    "later/iot23": ("Zeek", 10_403, 8_222, 0, True),
    "later/luflow": ("LUFlow", 90_000, 27_361, 2_673, True),
    "later/ton-iot": ("TON_IoT", 29_793, 4_732, 0, False),
}
NEVER_FEATURES = (
    r"(?i)seen|oui|time_(start|end)|offset|frame.time|(src|dst).?(port|pt)|(origi|respo)np"
    r"|traffic_category|label|^(sas|das|in|out|svln|exid)$"
)


@pytest.mark.parametrize("file", EXPORTS)
def test_what_exporters_write_needs_no_option(real_flows, file):
    table = read_flows(real_flows / file)
    found = profile(table)
    counts = [found[key] for key in ("format", "flows", "attacks", "unlabelled")]
    assert (*counts, table.time is not None) == EXPORTS[file]
    assert (found["warnings"], found["hosts"] > 1) == ([], True)
    assert not [name for name in table.features if re.search(NEVER_FEATURES, name)]


@pytest.mark.parametrize(
    ("file", "quantity", "value"),
    [
        ("zat-duration.parquet", "duration_seconds", 0.44746),
        ("pycic-seconds.csv", "duration_seconds", 3.774702),
        ("cidds-2.1M.csv", "bytes", 2_100_000),
    ],
)
def test_exporters_units(real_flows, file, quantity, value):
    table = shared_table(read_flows(real_flows / "exports" / file))
    assert table.features[quantity][0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("toniot-0.0.0.0.csv", "row 12: 'src_bytes' holds '0.0.0.0', which is not a number: corr"),
        ("zeek-copytruncate.json", "NUL bytes, as logrotate"),
        ("ugr16-headerless.csv", "name its 13 columns with --set column_names="),
    ],
)
def test_exports_that_are_refused(real_flows, file, cause):
    with pytest.raises(InputError, match=cause):
        read_flows(real_flows / "exports" / file)


def test_westermo_has_two_labellings_to_choose_from(real_flows):
    options = ReadOptions(label_column="NST_B_Label", class_column="NST_M_Label")
    table = read_flows(real_flows / "later/westermo/earlier.csv.gz", options)
    assert (table.labels.attack.sum(), len(table.features)) == (3_016, 48)
    assert (table.labels.classes == "bad mitm").sum() == 247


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
