"""Short sweeps on built-in simulated traffic."""

from collections.abc import Iterator
from pathlib import Path

from ids.flows.simulate import Traffic
from ids.storage import local_folder
from sweeps.analysis.results import Results
from sweeps.files import replacing
from sweeps.spec.spec import Spec
from sweeps.store.fingerprint import code_version
from sweeps.store.folder import RUNS
from sweeps.sweep import run_sweep

# study, its simulated files, and settings that keep it short
_SWEEPS: tuple[tuple[str, dict[str, Traffic], dict[str, object]], ...] = (
    ("augmentations", {"simulated": Traffic()}, {"seeds": 3, "epochs": 150, "split": "random"}),
    (
        "buffer",
        {f"simulated-{n}": Traffic(4000, 400, 1200, 0.15, period=n) for n in (1, 2, 3)},
        {"seeds": 3, "epochs": 100, "buffer": [20, 100, 500]},
    ),
    (
        "best",
        {"simulated": Traffic()},
        {"seeds": 3, "trials": 10, "finalists": 1, "graphids.epochs": 4},
    ),
)


def run_demo(out: Path | None) -> Iterator[Results]:
    out = local_folder(out or RUNS / f"demo-simulated-{code_version()[:8]}", "the demo's --out")
    for study, traffic, settings in _SWEEPS:
        files = [out / "simulated-data" / f"{name}.csv" for name in traffic]
        for file, flows in zip(files, traffic.values(), strict=True):
            if not file.exists():
                with replacing(file) as scratch:
                    flows.write_csv(scratch)
        yield run_sweep(Spec.of({"study": study, "data": files, "set": settings}), out / study)
