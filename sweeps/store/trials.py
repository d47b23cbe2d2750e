"""A trial: one configuration on one dataset."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Trial:
    key: str  # of its data, settings and code
    dataset: str
    settings: dict[str, Any]  # None where the configuration does not read the setting
    role: str
    baseline: str | None  # its key; a control has none
    seeds: list[int]
    racing: bool = False  # a search is only trying it: it cannot win unless it is confirmed
    config: Any = field(default=None, compare=False, repr=False)  # while it is planned; not listed

    def listed(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "config"}
