import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.read import ReadOptions, read_flows
from ids.flows.shared import shared_table

# One UDP exchange of 1.5 s: 2 packets with 100 bytes of payload out, 2 with 100 back.
EXCHANGE = {
    "duration_seconds": 1.5,
    "packets": 4,
    "source_bytes": 156,
    "destination_bytes": 156,
    "bytes": 312,
    "packet_bytes": 78,
    "gap_seconds": 0.5,
}
NETFLOW = "PROTOCOL,FLOW_DURATION_MILLISECONDS,IN_PKTS,OUT_PKTS,IN_BYTES,OUT_BYTES"
AS_WRITTEN = {
    "NetFlow": f"{NETFLOW}\n17,1500,2,2,156,156",
    "NetFlow v2": f"{NETFLOW}\n17,4293467,2,2,156,156",
    "UNSW-NB15": "proto,dur,Spkts,Dpkts,sbytes,dbytes\nudp,1.5,2,2,156,156",
    "CICFlowMeter": "Protocol,Flow Duration,Tot Fwd Pkts,Tot Bwd Pkts,TotLen Fwd Pkts,"
    "TotLen Bwd Pkts\n17,1500000,2,2,100,100",
    "Zeek": "proto,duration,orig_pkts,resp_pkts,orig_bytes,orig_ip_bytes,resp_ip_bytes\n"
    "udp,1.5,2,2,100,156,156",
    "Argus": "Proto,Dur,TotPkts,TotBytes,SrcBytes\nudp,1.5,4,368,184",
}


@pytest.mark.parametrize("form", AS_WRITTEN)
def test_one_exchange_is_the_same_in_every_format(read_text, form):
    table = shared_table(read_text(AS_WRITTEN[form]))
    assert {name: table.features[name][0] for name in EXCHANGE} == pytest.approx(EXCHANGE)
    assert (list(table.features["protocol"]), table.categorical) == (["udp"], {"protocol"})
    again = shared_table(table)
    pd.testing.assert_frame_equal(pd.DataFrame(again.features), pd.DataFrame(table.features))


def test_gaps_are_in_seconds(read_text):
    unsw = read_text("proto,dur,Spkts,Sintpkt\nudp,1,2,250")
    cic = read_text("Protocol,Flow Duration,Tot Fwd Pkts,Fwd IAT Mean\n17,1,2,250000")
    assert [shared_table(t).features["source_gap_seconds"][0] for t in (unsw, cic)] == [0.25] * 2


def test_a_lone_packet_has_no_duration_or_gap(read_text):
    text = "proto,duration,orig_pkts,resp_pkts,orig_ip_bytes,resp_ip_bytes\nicmp,-,1,0,84,0"
    found = {name: column[0] for name, column in shared_table(read_text(text)).features.items()}
    zero = ("duration_seconds", "gap_seconds", "destination_packet_bytes")
    assert ([found[name] for name in zero], found["protocol"]) == ([0, 0, 0], "other")
    assert "source_gap_seconds" not in found


def test_any_other_table_shares_by_name():
    flows = pd.DataFrame({"source_bytes": [90], "source_packets": [2], "ttl": [64], "label": [0]})
    options = ReadOptions(label_column="label")
    shared = shared_table(read_flows(flows, options))
    np.testing.assert_array_equal(shared.features["source_packet_bytes"], [45])
    with pytest.raises(InputError, match="none of the shared quantities"):
        shared_table(read_flows(flows[["ttl", "label"]], options))
