"""The manual's recipes for a packet capture, run with the real nfdump and NFStream."""

import os
import re
import shutil
import struct
import subprocess
import sys
from ipaddress import IPv4Address
from pathlib import Path

import pandas as pd
import pytest

from ids.flows.read import read_flows
from ids.flows.shared import shared_table

START = 1_700_000_000
MANUAL = Path(__file__).parents[3] / "docs" / "data.md"
# One UDP exchange of 1.5 s, with two packets of 78 bytes each way.
EXCHANGE = {"duration_seconds": 1.5, "source_packets": 2, "bytes": 312, "protocol": "udp"}

needs_nfdump = pytest.mark.skipif(not shutil.which("nfpcapd"), reason="nfdump is not installed")


def packet(source, destination, payload=50):
    addresses = b"".join(IPv4Address(address).packed for address, _ in (source, destination))
    udp = struct.pack("!HHHH", source[1], destination[1], 8 + payload, 0) + bytes(payload)
    ip = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(udp), 0, 0, 64, 17, 0) + addresses
    return bytes(12) + b"\x08\x00" + ip + udp


@pytest.fixture
def run(tmp_path):
    """Runs shell commands beside capture.pcap."""
    ends = [("10.0.0.1", 50000), ("10.0.0.2", 53)]
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for step in range(4):
        frame = packet(ends[step % 2], ends[1 - step % 2])
        time = (START + step // 2, step % 2 * 500_000)
        capture += struct.pack("<IIII", *time, len(frame), len(frame)) + frame
    (tmp_path / "capture.pcap").write_bytes(capture)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "TZ": "UTC"}

    def commands(script):
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
        return tmp_path / "flows.csv"

    return commands


def recipe(tool):
    blocks = re.findall(r"```\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    return next(block for block in blocks if tool in block and "capture.pcap" in block)


def assert_is_the_exchange(path, form):
    table = read_flows(path, identifiers=True)
    assert (table.format, list(table.time), table.reading.warnings) == (form, [START], [])
    assert table.hosts.names[table.hosts.source[0]] == "10.0.0.1"
    assert table.identifiers["destination_port"][0] == 53
    shared = shared_table(table).features
    assert {name: shared[name][0] for name in EXCHANGE} == EXCHANGE
    assert not [name for name in table.features if re.search("seen|_port|mac|oui|vlan", name)]
    return table


@needs_nfdump
@pytest.mark.parametrize("header", ["", "-q"])
def test_nfdump(run, header):
    assert_is_the_exchange(run(recipe("nfdump").replace("-o", f"{header} -o")), "nfdump")


@needs_nfdump
def test_nfdumps_json_has_the_features_of_its_csv(run):
    run(recipe("nfdump"))
    csv, json = (read_flows(run(f"nfdump -R cache -a -o {o} >flows.csv")) for o in ("csv", "json"))
    assert (json.format, json.reading.warnings, len(json)) == ("nfdump", [], 2)
    found, expected = (pd.DataFrame(table.features) for table in (json, csv))
    pd.testing.assert_frame_equal(found.fillna({"out_packets": 0, "out_bytes": 0}), expected)


@needs_nfdump
@pytest.mark.parametrize("output", ["csv", "json"])
def test_nfdump_without_matching_flows(run, output):
    path = run(recipe("nfdump").replace("-o csv", f"-o {output} 'port 9'"))
    assert len(read_flows(path, allow_empty=True)) == 0


def test_nfstream(run):
    table = assert_is_the_exchange(run(recipe("NFStreamer")), "NFStream")
    assert shared_table(table).features["source_gap_seconds"][0] == 1
