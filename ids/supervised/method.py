"""How a supervised model learns a further task: it is fitted afresh, beside flows that it kept."""

from dataclasses import replace

import numpy as np

from ids.dataset import Dataset, Training
from ids.evaluation.metrics import Ranking
from ids.method import Context, Updatable
from ids.scorer import Scorer, Trained
from ids.shared_cache import own_cache
from ids.updating.kept import TRAINING_FLOWS, Kept
from ids.updating.samples import Sample, within


class Supervised(Updatable):
    def kept(self, data: Dataset, variant: int) -> Kept:
        return Kept((data.check_flows(),), (data.training_sample(),), variant)

    def update(self, old: Trained, task: Dataset, seed: int) -> Trained:
        new = task.training
        whole = Sample((task.name,), new.flows, new.labels, np.ones(len(new.flows), np.float32))
        both = Sample.joined([*old.kept.training, whole])
        training = Training(both.flows, both.labels, task.space)
        config = replace(old.config, labels="all")  # type: ignore[call-arg]
        fitted = self.fit(training, config, seed, Context("cpu", own_cache(training)))
        scorer = self.in_place_of(old, fitted.variant(old.kept.variant))
        samples = within(TRAINING_FLOWS, [*old.kept.training, task.training_sample()])
        kept, threshold = replace(old.kept, training=samples), _threshold(old, scorer)
        return replace(old, config=config, scorer=scorer, threshold=threshold, kept=kept)

    def in_place_of(self, old: Trained, fitted: Scorer) -> Scorer:
        """`fitted`, with whatever it must carry over from the model that it replaces."""
        return fitted


def _threshold(old: Trained, scorer: Scorer) -> float:
    """A share of trees means what it meant. A network's logits are new, and need a new cut."""
    rankings = [
        Ranking.of(
            scorer.scores(own.flows).by_flow(),
            own.weights * own.labels.attack,
            own.weights * own.labels.benign,
        )
        for own in old.kept.checks
    ]
    cuts = np.array([old.threshold])
    if scorer.allowed_thresholds() is None:
        scores = np.unique(np.concatenate([ranking.scores for ranking in rankings]))
        cuts = np.append((scores[1:] + scores[:-1]) / 2, scores[-1])
    for ranking in rankings:
        # The scores of the first `cut` may be flagged, and the next would break the budget.
        cut = np.searchsorted(ranking.fp, old.config.max_fpr * ranking.fp[-1], side="right") - 1
        cuts = np.maximum(cuts, ranking.scores[cut]) if cut < len(ranking.scores) else cuts
    f1 = sum(own.f1_by_cut()[np.searchsorted(-own.scores, -cuts)] for own in rankings)
    return float(cuts[np.argmax(f1)])
