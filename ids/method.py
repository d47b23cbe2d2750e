"""The seam for a method: its settings, `prepare` and `fit`. A plug-in registers its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from statistics import fmean
from typing import Any, ClassVar

from ids import dataset
from ids.dataset import Dataset
from ids.errors import InputError
from ids.evaluation.classes import by_class
from ids.evaluation.expectation import expectation, mean_f1, measured
from ids.evaluation.metrics import recall_by_class
from ids.evaluation.thresholds import best_across, best_f1
from ids.evaluation.usual import Usual
from ids.flows.table import FlowTable
from ids.registry import Registry
from ids.results import CHOSEN_ON, Result
from ids.scorer import Scorer, Trained
from ids.settings import Settings
from ids.shared_cache import SharedCache
from ids.storage import Stored
from ids.updating.harm import Comparison
from ids.updating.kept import Kept


@dataclass(frozen=True)
class Context:
    """Where a fit runs. Neither field may change its result, rounding aside."""

    device: str
    cache: SharedCache


class Method(ABC):
    """`fit` and `restore` are required. The rest suits any method that learns one dataset."""

    settings: ClassVar[type[Settings]] = Settings

    def prepare(self, tables: Sequence[FlowTable], config: Any, repeat: int) -> Any:
        """One split, for all trials with these `data_settings()`. `fit` gets its `training`."""
        return dataset.prepare(tables[0], config, repeat=repeat)

    @abstractmethod
    def fit(self, training: Any, config: Any, seed: int, context: Context) -> Scorer: ...

    @abstractmethod
    def restore(self, stored: Stored, config: Any) -> Scorer:
        """The scorer whose `stored()` this is."""

    def evaluate(
        self, scorer: Any, data: Any, config: Any, seed: int, unaware: Sequence[Scorer] = ()
    ) -> Result:
        """Chooses the variant and the threshold on validation flows, and reports on test flows.

        Each of `unaware` was fitted without one of the groups of attack classes of `left_out`.
        """
        held_out, allowed = data.held_out, scorer.allowed_thresholds()
        if conditions := held_out.validation_conditions:
            validation = conditions.scores(scorer.scores, [each.scores for each in unaware])
            variant, threshold, score = best_across(conditions, validation, config.max_fpr, allowed)
            best = scorer.variant(variant)
            chosen = best.at_threshold(threshold)
            others = [each.variant(variant).at_threshold(threshold).scores for each in unaware]
            if chosen is not best:
                score = mean_f1(measured(chosen.scores, threshold, [conditions], others))
            scores = chosen.scores(held_out.flows)
        else:
            scores = scorer.scores(held_out.flows)
            rankings = scores.rankings(held_out.labels, held_out.validation)
            variant, threshold, score = best_f1(rankings, allowed)
            chosen, scores = scorer.variant(variant), scores.only(variant)
            others = [each.variant(variant).scores for each in unaware]
        expected, details = expectation(chosen.scores, threshold, [held_out], others)
        metrics = {CHOSEN_ON: score} | expected | held_out.metrics(scores, threshold)
        labels, flagged = held_out.tested(scores, threshold)
        recall = recall_by_class([(labels, flagged)])
        details |= {"recall_by_class": recall, "threshold": threshold, **chosen.details()}
        details |= {"labels_used": config.labels_used, "uses_graph": config.uses_graph}
        if (named := chosen.attack_classes(held_out.flows)) is not None:
            details |= by_class(labels, flagged, named[held_out.test])
            metrics["class_f1"] = fmean(details["f1_by_class"].values())
        result = Result(seed, metrics, scorer.curves(), details)

        def with_model() -> Result:
            usual = Usual.of(data.training.flows.features, data.training.labels.benign)
            known = (data.known_traffic(chosen.scores, threshold),)
            kept = self.kept(data, variant)
            model = Trained(config, data.space, chosen, threshold, usual, known, kept).stored()
            interval = {"f1_interval": held_out.f1_interval(scores, threshold)}
            return replace(result, details=details | interval, model=model)

        return replace(result, with_model=with_model)

    def check(self, data: Any, config: Any) -> None:  # noqa: B027
        """Raises InputError if `config` cannot run on this data."""

    def trial_bytes(self, data: Any, config: Any) -> int:
        """Roughly what a trial allocates beside the data."""
        return 2 * data.training.flows.features.nbytes

    def uses_gpu(self, config: Any) -> bool:
        """Whether `fit` would compute on `context.device`. If not, its trials reserve no GPU."""
        return True

    def shared_work(self, config: Any) -> Sequence[Hashable]:
        """For `--dry-run`: names for what it puts in `context.cache`. Each is made once a seed."""
        return []

    def seeds_at_once(self, data: Any, config: Any, device: str) -> int:
        """How many seeds `fit_together` would rather be given."""
        return 1

    def fit_together(
        self, training: Any, config: Any, seeds: Sequence[int], context: Context
    ) -> list[Callable[[], Scorer]]:
        """Does what the seeds can share, and returns what ends the fit of each."""
        return [partial(self.fit, training, config, seed, context) for seed in seeds]

    def refit(self, old: Trained, table: FlowTable, alert_rate: float, seed: int) -> Trained:
        """For `sweeps fit`: the same configuration, trained afresh without labels."""
        raise InputError(f"a model of {old.config.method} cannot be fitted without labels")

    def kept(self, data: Any, variant: int) -> Kept:
        """What its saved model keeps for `sweeps update`."""
        return Kept()

    def for_update(self, config: Any) -> "Updatable":
        """This method, or else an InputError that says what to do instead."""
        raise InputError(f"a model of {config.method} cannot learn a further task")


class Updatable(Method):
    """A method whose saved models can learn from more labels. `ids.update` does the rest."""

    def for_update(self, config: Any) -> "Updatable":
        return self

    @abstractmethod
    def update(self, old: Trained, task: Dataset, seed: int) -> Trained:
        """The model after `task`. `old` has that task's feature space and check flows already."""

    def on_unchecked_tasks(self, old: Trained, new: Trained) -> list[Comparison]:
        """The best that can be said of earlier tasks of which `old` has no check flows."""
        return []

    def summary(self, model: Trained) -> dict[str, Any]:
        """JSON for the update's report."""
        return {}


# The built-in ones are named by their paths, so that each imports only what it needs.
METHODS: Registry[type[Method] | str] = Registry("method")
METHODS["anomal-e"] = "ids.contrastive.method:AnomalE"
METHODS["graphids"] = "ids.graphids.method:GraphIDS"
METHODS["e-graphsage"] = "ids.supervised.e_graphsage:SupervisedEGraphSAGE"
METHODS["fn-gnn"] = "ids.supervised.fn_gnn:SupervisedFNGNN"
METHODS["trees"] = "ids.supervised.trees:Trees"
METHODS["combined"] = "ids.supervised.combined:Combined"
# Those that learn a sequence of tasks. A name in both is one network, trained in two ways.
SEQUENCE_METHODS: Registry[type[Method] | str] = Registry("method")
SEQUENCE_METHODS["fn-gnn"] = "ids.continual.method:Replay"


def method_named(name: str, in_sequence: bool = False) -> Method:
    found = (SEQUENCE_METHODS if in_sequence else METHODS)[name]
    return (resolve_name(found) if isinstance(found, str) else found)()


def method_of(config: Settings) -> Method:
    return method_named(config.method, config.in_sequence)
