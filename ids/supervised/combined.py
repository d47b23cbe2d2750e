"""`combined`: trees flag the attacks that they were taught, and an outlier detector the novel.

A flow's score is the higher of the two, on one scale. How strange a flow must be to count as novel
is a variant, so it is chosen on validation flows, where classes are left out of the trees.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import logit

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.fitting import fit_scorer
from ids.contrastive.scorer import ContrastiveScorer
from ids.dataset import Dataset, Training
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.method import Context
from ids.scorer import Scorer, Trained
from ids.seeding import derive_seed
from ids.settings import unchecked
from ids.storage import Stored
from ids.supervised.config import CombinedConfig
from ids.supervised.method import Supervised
from ids.supervised.trees import MAJORITIES, TreesScorer, forest_bytes

NOVEL = "novel"
NOVEL_SHARES = (0.0, 0.001, 0.005)  # of benign flows, that count as novel
_CALIBRATING_SHARE, _MOST_CALIBRATING = 0.25, 10_000
_SURE = 0.995  # the share of the trees beyond which a score rises no further
_STEEPNESS = 20  # puts the median benign flow at −3.7, and a flow at the cut at 0


@dataclass(frozen=True)
class CombinedScorer(Scorer):
    """Its variants are each of the detector's settings at each of `NOVEL_SHARES`."""

    trees: TreesScorer
    novelty: ContrastiveScorer
    median: np.ndarray  # [settings], of the benign flows' novelty
    cuts: np.ndarray  # [settings, shares]

    @property
    def needs_hosts(self) -> bool:
        return self.novelty.config.uses_graph

    def score(self, flows: Flows) -> Scores:
        """In log-odds: 0 is where half of the trees agree, or where a flow becomes novel."""
        known = logit(self.trees.score(flows).clip(1 - _SURE, _SURE))
        reach = np.maximum(self.cuts - self.median[:, None], 1e-6 * (1 + abs(self.cuts)))
        novelty = self.novelty.score(flows).values[:, None]
        novel = np.arcsinh((novelty - self.cuts[..., None]) * (_STEEPNESS / reach[..., None]))
        return Scores(np.maximum(novel, known, out=novel).reshape(-1, len(flows)))

    def variant(self, index: int) -> "CombinedScorer":
        setting, share = divmod(index, self.cuts.shape[1])
        median, cut = self.median[[setting]], self.cuts[[setting]][:, [share]]
        return replace(self, novelty=self.novelty.variant(setting), median=median, cuts=cut)

    def allowed_thresholds(self) -> np.ndarray:
        return np.tile(logit(self.trees.allowed_thresholds()), (self.cuts.size, 1))

    def attack_classes(self, flows: Flows) -> pd.Categorical | None:
        """What too few trees take for an attack has no known class."""
        if (named := self.trees.attack_classes(flows)) is None:
            return None
        named = named.set_categories(list(dict.fromkeys([*named.categories, NOVEL])))
        named = named.copy()  # its codes are read-only if an attack class has that name already
        named[self.trees.score(flows) <= min(MAJORITIES)] = NOVEL
        return named

    def details(self) -> dict[str, object]:
        return self.novelty.details()

    def stored(self) -> Stored:
        scale = Stored(arrays={"median": self.median, "cuts": self.cuts})
        return scale.including(trees=self.trees.stored(), novelty=self.novelty.stored())


class Combined(Supervised):
    settings = CombinedConfig

    def fit(
        self, training: Training, config: CombinedConfig, seed: int, context: Context
    ) -> Scorer:
        # A detector scores the flows that it was fitted on too low, so others set its scale.
        rng, normal = np.random.default_rng(derive_seed(seed, "novelty")), training.labels.benign
        benign = rng.permutation(np.flatnonzero(normal))
        calibrating = benign[: min(int(_CALIBRATING_SHARE * len(benign)), _MOST_CALIBRATING)]
        normal[calibrating] = False
        novelty = fit_scorer(None, training.flows, normal, _on_flows(config), seed)
        usual = novelty.score(training.flows.apart([calibrating if len(calibrating) else benign]))
        cuts = np.quantile(usual.values, 1 - np.array(NOVEL_SHARES), axis=1).T
        trees = TreesScorer.fit(training, config, seed, context.cache)
        return CombinedScorer(trees, novelty, np.median(usual.values, axis=1), cuts)

    def in_place_of(self, old: Trained, fitted: Scorer) -> Scorer:
        """Raises the cut until no task has more novel benign check flows than it had, or may have.

        A fit's cut rests on a few extreme flows of a random draw. A sweep's was tried on validation
        flows, and an untried one can raise several times the false alarms.
        """
        before, after = old.scorer, fitted
        assert isinstance(before, CombinedScorer) and isinstance(after, CombinedScorer)
        share, cuts = NOVEL_SHARES[old.kept.variant % len(NOVEL_SHARES)], after.cuts
        for own in old.kept.checks:
            was, now = (
                scorer.novelty.score(own.flows).by_flow()[own.labels.benign]
                for scorer in (before, after)
            )
            allowed = max(np.sum(was > before.cuts.item()), int(share * len(now)))
            if allowed < len(now):
                cuts = np.maximum(cuts, np.sort(now)[-1 - allowed])
        return replace(after, cuts=cuts)

    def restore(self, stored: Stored, config: CombinedConfig) -> Scorer:
        novelty = ContrastiveScorer.restore(stored.part("novelty"), _on_flows(config))
        trees = TreesScorer.restore(stored.part("trees"))
        return CombinedScorer(trees, novelty, stored.arrays["median"], stored.arrays["cuts"])

    def shared_work(self, config: CombinedConfig) -> Sequence[Hashable]:
        return [config.of_forest]

    def uses_gpu(self, config: CombinedConfig) -> bool:
        return False

    def trial_bytes(self, data: Dataset, config: CombinedConfig) -> int:
        variants = 2 * 20 * 8 * len(data.held_out.flows)
        return super().trial_bytes(data, config) + forest_bytes(data, config) + variants


def _on_flows(config: CombinedConfig) -> ContrastiveConfig:
    given = {"sees": "flow", "detector": config.detector, "pooling": config.pooling}
    return unchecked(ContrastiveConfig, given)  # a saved model loads without its plug-in detector
