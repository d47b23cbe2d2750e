"""The studies, by name. The runner knows none of them."""

from ids.registry import Registry
from sweeps.studies import contrastive
from sweeps.studies.base import Study

STUDIES: Registry[Study] = Registry("study")
STUDIES.update({study.name: study for module in (contrastive,) for study in module.STUDIES})
