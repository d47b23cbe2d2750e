"""Seeded, simulated NetFlow v2 traffic for the demo, the tests and the benchmarks.

Clients talk to servers over a fixed set of links. A few clients also scan, flood or guess
passwords, and each attack has a benign look-alike, so no feature or host separates the labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ids.errors import InputError
from ids.seeding import derive_seed

SIMULATED = "simulated"  # in the `Dataset` column of every row, so a saved file keeps its label
_BATCH_FLOWS = 500_000
_TCP, _UDP, _ICMP = 6, 17, 1


class Behaviour(NamedTuple):
    label: str
    share: float  # of the benign links, or of the attacking ones
    protocol: int
    application: int  # nDPI's number
    port: int
    flags: int
    packets: float  # this and the rest are medians
    request_bytes: float  # a packet
    reply_ratio: float  # packets back for each one sent
    reply_bytes: float
    gap_ms: float


_BEHAVIOURS = pd.DataFrame([
    Behaviour("Benign", 0.30, _TCP, 91, 443, 27, 14, 180, 1.2, 900, 40),
    Behaviour("Benign", 0.18, _TCP, 7, 80, 27, 7, 120, 0.9, 600, 15),
    Behaviour("Benign", 0.22, _UDP, 5, 53, 0, 1.2, 70, 1.0, 130, 2),
    Behaviour("Benign", 0.08, _TCP, 92, 22, 27, 30, 110, 0.9, 160, 200),
    Behaviour("Benign", 0.06, _TCP, 1, 21, 27, 16, 70, 1.1, 90, 90),
    Behaviour("Benign", 0.06, _TCP, 41, 445, 24, 120, 1100, 0.5, 70, 3),  # backups
    Behaviour("Benign", 0.05, _TCP, 0, 8080, 22, 1.5, 56, 0.7, 44, 5),  # health checks
    Behaviour("Benign", 0.05, _ICMP, 81, 0, 0, 4, 84, 1.0, 84, 1000),
    Behaviour("Scan", 0.4, _TCP, 0, 0, 22, 1.1, 46, 0.4, 42, 1),
    Behaviour("Flood", 0.3, _TCP, 7, 80, 26, 90, 300, 0.1, 60, 1),
    Behaviour("BruteForce", 0.3, _TCP, 92, 22, 31, 18, 150, 1.2, 210, 25),
])  # fmt: skip
_ATTACKS = np.flatnonzero(_BEHAVIOURS["label"] != "Benign")
_SERVICES = np.flatnonzero(_BEHAVIOURS["label"] == "Benign")


@dataclass(frozen=True)
class Traffic:
    """A simulated capture. Periods of one seed share a network; its traffic drifts between them."""

    flows: int = 20_000
    hosts: int = 44
    links: int = 191  # host pairs that talk, whichever way
    attack_share: float = 0.06
    seed: int = 0
    period: int = 0

    def frame(self) -> pd.DataFrame:
        return pd.concat(self.batches(), ignore_index=True)

    def write_csv(self, path: str | Path) -> Path:
        path = Path(path)
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        with path.open("wb") as file:
            for index, batch in enumerate(self.batches()):
                if index == 0:
                    file.write(",".join(batch.columns).encode() + b"\n")
                pyarrow.csv.write_csv(pa.Table.from_pandas(batch), file, options)
        return path

    def batches(self) -> Iterator[pd.DataFrame]:
        network = _Network.build(self)
        rng = np.random.default_rng(derive_seed("flows", self.seed, self.period))
        link = rng.choice(len(network.client), self.flows, p=network.load)
        # Every link is used once before any is used by chance, so the shape is the one asked for.
        first = min(self.flows // 2, len(network.client))
        link[rng.choice(self.flows, first, replace=False)] = np.arange(first)
        for start in range(0, self.flows, _BATCH_FLOWS):
            yield _records(network, link[start : start + _BATCH_FLOWS], rng)


# The training graphs on which the method's speed is quoted; 70% of the flows train.
SHAPES = {
    "unsw": Traffic(238_572, 44, 191, 0.04),
    "cic": Traffic(428_572, 20_000, 52_000, 0.12),
    "cse-cic-tenth": Traffic(1_889_371, 63_000, 190_000, 0.12),
    "cse-cic": Traffic(18_893_708, 255_042, 900_000, 0.12),
}


@dataclass(frozen=True)
class _Network:
    addresses: pd.Index  # [hosts]
    ttl: np.ndarray  # [hosts]
    client: np.ndarray  # [links], as are the next four
    server: np.ndarray
    service: np.ndarray
    attack: np.ndarray  # a row of _BEHAVIOURS, or -1
    load: np.ndarray
    habit: np.ndarray  # [links, 4]: how the link's packets, sizes and pace differ from the median
    drift: np.ndarray  # [behaviours, 4]: the same, for this period

    @classmethod
    def build(cls, traffic: Traffic) -> "_Network":
        rng = np.random.default_rng(derive_seed("network", traffic.seed))
        client, server = _links(traffic.hosts, traffic.links, rng)
        links = len(client)
        service = rng.choice(_SERVICES, links, p=_BEHAVIOURS["share"][_SERVICES])
        habit = rng.normal(0, 0.25, (links, 4))
        ttl = rng.choice([64, 128], traffic.hosts) - rng.integers(0, 4, traffic.hosts)
        load = rng.lognormal(0, 1, links)

        rng = np.random.default_rng(derive_seed("period", traffic.seed, traffic.period))
        clients = np.unique(client)
        attackers = rng.choice(clients, max(1, round(len(clients) ** 0.4)), replace=False)
        own = rng.permutation(np.flatnonzero(np.isin(client, attackers)))
        hostile = own[: max(1, len(own) * 3 // 4)]
        load[own] *= 0.2  # attackers do some ordinary work too
        attack = np.full(links, -1)
        attack[hostile] = rng.choice(_ATTACKS, len(hostile), p=_BEHAVIOURS["share"][_ATTACKS])
        hostile_load = min(traffic.attack_share / _HOSTILE_PURITY, 1)
        for part, share in ((attack >= 0, hostile_load), (attack < 0, 1 - hostile_load)):
            load[part] *= share / load[part].sum()
        drift = rng.normal(0, 1.0 if traffic.period else 0, (len(_BEHAVIOURS), 4))

        first = IPv4Address("10.0.0.1")
        addresses = pd.Index([str(first + host) for host in range(traffic.hosts)])
        return cls(addresses, ttl, client, server, service, attack, load, habit, drift)


_HOSTILE_PURITY = 0.9  # the rest of an attacking link's flows are its ordinary service


def _links(hosts: int, links: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Distinct (client, server) pairs that reach every host, with a few very popular servers."""
    clients = min(hosts * 2 // 3, 12 * round(hosts**0.5))
    servers = hosts - clients
    if hosts < 6 or not max(clients, servers) <= links <= clients * servers:
        raise InputError(f"cannot simulate {links:,} links among {hosts:,} hosts")
    cover = np.arange(max(clients, servers))
    keys = cover % clients * servers + cover % servers
    popularity = 1 / (5 + np.arange(servers)) ** 0.9
    while len(keys) < links:
        drawn = rng.choice(servers, links, p=popularity / popularity.sum())
        keys = pd.unique(np.append(keys, rng.integers(0, clients, links) * servers + drawn))
    return keys[:links] // servers, clients + keys[:links] % servers


def _records(network: _Network, link: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    n = len(link)
    attack = (network.attack[link] >= 0) & (rng.random(n) < _HOSTILE_PURITY)
    stray = rng.choice(_SERVICES, n, p=_BEHAVIOURS["share"][_SERVICES])
    row = np.where(rng.random(n) < 0.5, stray, network.service[link])
    row = np.where(attack, network.attack[link], row)
    kind = {name: _BEHAVIOURS[name].to_numpy()[row] for name in Behaviour._fields[2:]}
    scale = np.exp(network.habit[link] + network.drift[row] + rng.normal(0, 0.45, (n, 4))).T

    sent = np.maximum(1, np.rint(kind["packets"] * scale[0]))
    back = rng.poisson(sent * kind["reply_ratio"])
    sent_size = np.clip(kind["request_bytes"] * scale[1], 40, 1500).round()
    back_size = np.clip(kind["reply_bytes"] * scale[2], 40, 1500).round() * (back > 0)
    duration = np.rint((sent + back - 1) * kind["gap_ms"] * scale[3])
    seconds = np.maximum(duration, 1) / 1000
    tcp, dns = kind["protocol"] == _TCP, kind["port"] == 53
    flags = np.where(
        tcp & (rng.random(n) < 0.15), rng.choice([2, 19, 24, 27, 30], n), kind["flags"]
    )
    lost_in, lost_out = (rng.binomial(p.astype(int), 0.01) * tcp for p in (sent, back))
    ttl, icmp = network.ttl[network.client[link]], 8 * (kind["protocol"] == _ICMP)
    largest = np.maximum(sent_size, back_size)
    smallest = np.where(tcp, 40, np.minimum(sent_size, np.where(back > 0, back_size, 1500)))

    def packets_sized(low: int, high: int) -> np.ndarray:
        sides = ((sent, sent_size), (back, back_size))
        return np.sum([count * ((low < size) & (size <= high)) for count, size in sides], axis=0)

    counters = {
        "L4_SRC_PORT": rng.integers(1024, 65536, n),
        "L4_DST_PORT": np.where(tcp & (kind["port"] == 0), rng.integers(1, 1024, n), kind["port"]),
        "PROTOCOL": kind["protocol"],
        "L7_PROTO": kind["application"],
        "IN_BYTES": sent * sent_size,
        "IN_PKTS": sent,
        "OUT_BYTES": back * back_size,
        "OUT_PKTS": back,
        "TCP_FLAGS": flags,
        "CLIENT_TCP_FLAGS": flags & ~4,
        "SERVER_TCP_FLAGS": flags * (back > 0),
        "FLOW_DURATION_MILLISECONDS": duration,
        "DURATION_IN": duration,
        "DURATION_OUT": duration * rng.uniform(0.5, 1, n) * (back > 1),
        "MIN_TTL": ttl,
        "MAX_TTL": ttl + (rng.random(n) < 0.05),
        "LONGEST_FLOW_PKT": largest,
        "SHORTEST_FLOW_PKT": smallest,
        "MIN_IP_PKT_LEN": smallest,
        "MAX_IP_PKT_LEN": largest,
        "SRC_TO_DST_SECOND_BYTES": sent * sent_size / np.maximum(seconds, 1),
        "DST_TO_SRC_SECOND_BYTES": back * back_size / np.maximum(seconds, 1),
        "RETRANSMITTED_IN_BYTES": lost_in * sent_size,
        "RETRANSMITTED_IN_PKTS": lost_in,
        "RETRANSMITTED_OUT_BYTES": lost_out * back_size,
        "RETRANSMITTED_OUT_PKTS": lost_out,
        "SRC_TO_DST_AVG_THROUGHPUT": 8 * sent * sent_size / seconds,
        "DST_TO_SRC_AVG_THROUGHPUT": 8 * back * back_size / seconds,
        "NUM_PKTS_UP_TO_128_BYTES": packets_sized(0, 128),
        "NUM_PKTS_128_TO_256_BYTES": packets_sized(128, 256),
        "NUM_PKTS_256_TO_512_BYTES": packets_sized(256, 512),
        "NUM_PKTS_512_TO_1024_BYTES": packets_sized(512, 1024),
        "NUM_PKTS_1024_TO_1514_BYTES": packets_sized(1024, 1514),
        "TCP_WIN_MAX_IN": tcp * np.where(ttl > 64, 8192, 29200),
        "TCP_WIN_MAX_OUT": tcp * (back > 0) * rng.choice([14480, 28960, 65535], n),
        "ICMP_TYPE": 256 * icmp,
        "ICMP_IPV4_TYPE": icmp,
        "DNS_QUERY_ID": dns * rng.integers(1, 65536, n),
        "DNS_QUERY_TYPE": dns * rng.choice([1, 1, 1, 12, 28], n),
        "DNS_TTL_ANSWER": dns * rng.choice([0, 60, 300, 3600], n),
        "FTP_COMMAND_RET_CODE": (kind["port"] == 21) * rng.choice([221, 226, 530], n),
        "Label": attack,
    }
    frame = pd.DataFrame({name: values.astype(np.int64) for name, values in counters.items()})
    for place, name, hosts in ((0, "SRC", network.client), (2, "DST", network.server)):
        frame.insert(place, f"IPV4_{name}_ADDR", network.addresses[hosts[link]])
    frame["Attack"] = pd.Index(_BEHAVIOURS["label"])[row]
    frame["Dataset"] = SIMULATED
    return frame
