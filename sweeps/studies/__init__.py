"""The studies, by name. The runner knows none of them."""

from ids.registry import Registry
from sweeps.studies import contrastive, replay, searches
from sweeps.studies.base import Study

STUDIES: Registry[Study] = Registry("study")
STUDIES.update(
    {study.name: study for module in (contrastive, replay, searches) for study in module.STUDIES}
)
