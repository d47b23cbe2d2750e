"""A package for each method's studies, findings and figures. Importing this registers them."""

from sweeps.analysis.results import Results
from sweeps.methods.contrastive import presentation as contrastive
from sweeps.methods.replay import presentation as replay
from sweeps.methods.rivals import presentation as rivals
from sweeps.report.presentation import Report
from sweeps.spec.study import STUDIES

_PRESENTATIONS = {}
for _study, _presentation in (*contrastive.PRESENTED, *replay.PRESENTED, *rivals.PRESENTED):
    STUDIES[_study.name], _PRESENTATIONS[_study.name] = _study, _presentation


def report_of(results: Results) -> Report:
    return Report(results, _PRESENTATIONS[results.study.name])
