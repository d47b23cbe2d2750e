"""`update`: a saved model learns from any number of labels, unless that makes it clearly worse."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ids.dataset import Dataset
from ids.errors import InputError
from ids.evaluation.usual import Usual
from ids.flows.encoded import Flows
from ids.flows.split import split_flows
from ids.flows.table import FlowTable
from ids.method import Updatable, method_of
from ids.scorer import Trained
from ids.updating.corrections import WIDEST_REACH
from ids.updating.harm import MAX_LOSS, Comparison, WorseModel, clear_harm, gains_anywhere
from ids.updating.kept import CHECK_FLOWS
from ids.updating.samples import Sample, within

FEWEST_TO_TRAIN = 100  # labelled flows: a fifth of them must show what training did
MOST_CORRECTIONS = 500  # labelled flows of one file

ON_CHECK_FLOWS = "its validation flows, which were not trained on"
ON_TEST_FLOWS = "test flows of the new task, which were not trained on"
ON_CORRECTIONS = "the labelled flows, which are now its corrections"


def update(
    old: Trained, table: FlowTable, seed: int = 0, max_loss: float = MAX_LOSS
) -> tuple[Trained, dict[str, Any]]:
    """Returns the new model and a report, or raises `WorseModel`.

    Many labels train the model and few become corrections. In between they do both, and if the
    training loses more than `max_loss` points of F1 on any task, only the corrections stay.
    """
    method = method_of(old.config).for_update(old.config)
    labelled = np.flatnonzero(table.labels.known) if table.labels else np.empty(0, int)
    if not len(labelled):
        raise InputError(f"{table.name} has no labels, and `update` learns from them")
    if old.scorer.needs_hosts:
        table.require_hosts()

    def report(model: Trained, rows: Sequence[Comparison], **what: Any) -> dict[str, Any]:
        *earlier, new = (comparison.row() for comparison in rows)
        found = {"old": earlier, "new": new, "gained": gains_anywhere(rows)}
        return method.summary(model) | found | what

    model, trained, undone, correcting = old, False, "", len(labelled) <= MOST_CORRECTIONS
    if len(labelled) >= FEWEST_TO_TRAIN:
        new, rows = _trained(method, old, table, seed)
        if not (harm := clear_harm(rows, max_loss)):
            model, trained = new, True
        elif correcting:
            undone = harm
        else:
            raise WorseModel(f"training on {table.name} {harm}", report(new, rows))
    standing, contradicted = len(model.corrections), 0
    if correcting:
        model, on_labelled = _corrected(old, model, table, labelled)
        contradicted = int(np.sum(on_labelled.after != on_labelled.attack))
        if not trained:
            rows = [*_on_earlier_tasks(method, old, model), on_labelled]
    added = model.corrections.reach[standing:]
    counts = {"corrections": len(added), "exact_corrections": int(np.sum(added == 0))}
    counts["contradicted"] = contradicted
    return model, report(model, rows, trained=trained, undone=undone, **counts)


def _trained(
    method: Updatable, old: Trained, table: FlowTable, seed: int
) -> tuple[Trained, list[Comparison]]:
    """The model after one more task, against the old one on each earlier task and on the new."""
    task = _task(old, table)
    checks = within(CHECK_FLOWS, [*old.kept.checks, task.check_flows()])
    ready = replace(old, space=task.space, kept=replace(old.kept, checks=checks))
    new = method.update(ready, task, seed)

    earlier = (traffic.without_scores() for traffic in old.known)
    # A model that has no record of its earlier tasks would take them all for drift.
    known = (*earlier, task.known_traffic(new.scorer.scores, new.threshold)) if old.known else ()
    usual = Usual.of(task.training.flows.features, task.training.labels.benign) or old.usual
    new = replace(new, known=known, usual=usual)
    if len(old.corrections):
        upheld = old.corrections.upheld_by(table, new.encode(table).features)
        new = replace(new, corrections=upheld.clear_of([checks[-1], task.training_sample()]))

    held_out = task.held_out
    tested = held_out.test & held_out.labels.known
    verdicts = (_flagged(model, held_out.flows)[tested] for model in (old, new))
    on_task = Comparison(task.name, ON_TEST_FLOWS, held_out.labels.attack[tested], *verdicts)
    return new, [*_on_earlier_tasks(method, old, new), on_task]


def _task(old: Trained, table: FlowTable) -> Dataset:
    """Each class holds out its own latest flows, so that one which began late is learned too."""
    kind = "random" if old.config.split == "random" else "auto"
    config = replace(old.config, split=kind, splits=1, left_out=0)
    split = split_flows(table, config, config.train_share, within_classes=True)
    split.require_labelled(table)
    return Dataset.of(
        table, split, old.space.extended(table, split.train, config.split_seed), config
    )


def _corrected(
    old: Trained, model: Trained, table: FlowTable, labelled: np.ndarray
) -> tuple[Trained, Comparison]:
    """Flows that are right already are kept too: among other flows they may be judged otherwise."""
    flows, known = table.take(labelled), (*model.kept.checks, *model.kept.training)
    reach = WIDEST_REACH if known else 0  # without kept flows, no reach is known to be safe
    corrections = model.corrections.including(flows, model.encode(flows).features, reach)
    new = replace(model, corrections=corrections.clear_of(known))
    verdicts = (own.score(table)[1][labelled] for own in (replace(old, space=new.space), new))
    return new, Comparison(table.name, ON_CORRECTIONS, flows.require_labels().attack, *verdicts)


def _on_earlier_tasks(method: Updatable, old: Trained, new: Trained) -> list[Comparison]:
    def on(sample: Sample) -> Comparison:
        before, after = (_flagged(model, sample.flows) for model in (old, new))
        attack = sample.labels.attack
        return Comparison(sample.name, ON_CHECK_FLOWS, attack, before, after, sample.weights)

    return [*method.on_unchecked_tasks(old, new), *map(on, old.kept.checks)]


def _flagged(model: Trained, flows: Flows) -> np.ndarray:
    return model.corrected_scores(flows) > model.threshold
