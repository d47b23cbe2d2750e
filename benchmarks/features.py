"""Each method, and each choice of its parts, through `sweeps.train` and `Model.score`.

    python -m benchmarks.features [--flows 30000] [--seed N]

On a capture and one ten times as large, of a shape that the seed picks. A time is for the whole
call: splitting, encoding, 50 epochs, the detector and the saved model's calibration.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.measuring import Cost, cost_of, in_fresh_process, parser_for, report_growth
from ids.continual.config import EDGE_RULES
from ids.continual.samplers import SAMPLERS
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.published import PUBLISHED
from ids.flows.simulate import Traffic
from sweeps import read_flows, train

CONTRASTIVE: list[dict[str, Any]] = [
    *({"positive": name, "negative": "mask-all-edges"} for name in PUBLISHED),
    *({"detector": name} for name in DETECTORS),
    {"depth": 2},
    {"objective": "grace", "epochs": 2},  # these two work edge by edge
    {"encoder": "gatv2", "epochs": 2},
    {"method": "e-graphsage"},
    {"method": "fn-gnn"},
    {"method": "graphids", "epochs": 1},
    {"method": "trees", "epochs": None},
    {"method": "combined", "epochs": None},
]
REPLAY: list[dict[str, Any]] = [
    *({"sampler": name} for name in SAMPLERS),
    *({"edges": rule} for rule in EDGE_RULES),
]


def unseen_traffic(flows: int, seed: int) -> list[Traffic]:
    """A capture, and one with ten times its flows, hosts and links."""
    rng = random.Random(seed)
    hosts = max(flows // rng.randint(100, 400), 20)
    links, attacks = hosts * rng.randint(2, 5), rng.uniform(0.04, 0.15)
    print(f"{flows:,} simulated flows, {hosts:,} hosts, {links:,} links; and ten times as many")
    return [Traffic(n * flows, n * hosts, n * links, attacks, seed) for n in (1, 10)]


def features(traffic: Traffic) -> Iterator[tuple[str, Cost]]:
    today, tomorrow = (read_flows(replace(traffic, period=period).frame()) for period in (0, 1))
    trainers = partial(train, today), partial(train, today, tomorrow, method="replay")
    for trainer, variants in zip(trainers, (CONTRASTIVE, REPLAY), strict=True):
        for settings in variants:
            title = "=".join(map(str, next(iter(settings.items()))))
            given = {k: value for k, value in ({"epochs": 50} | settings).items() if value}
            model = trainer(**given | {"epochs": 1} if "epochs" in given else given)  # warms up
            yield f"train, {title}", cost_of(partial(trainer, **given))
            if title.startswith(("detector", "edges", "method")):
                # So short that one collection of garbage would triple it.
                yield f"score, {title}", min(cost_of(model.score, tomorrow) for _ in range(3))
            if title == "method=trees":
                yield "drift", cost_of(model.drift, tomorrow)
                yield "update", cost_of(model.update, tomorrow, 100)
            if title == "method=e-graphsage":
                yield "embed", cost_of(model.embed, tomorrow)


def _costs(traffic: Traffic) -> dict[str, Cost]:
    return dict(features(traffic))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--flows", type=int, default=30_000, help="of the smaller capture")
    arguments = parser.parse_args()
    captures = unseen_traffic(arguments.flows, arguments.seed)
    report_growth(*(in_fresh_process(_costs, traffic) for traffic in captures))


if __name__ == "__main__":
    main()
