"""The models that `hearthstone train` can build, and all that differs between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from matchlake.hearthstone.training import stack
from matchlake.hearthstone.training.results import TrainingResult
from matchlake.hearthstone.training.sample import Sample
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation import splits
from matchlake.lake.lake import Lake

LIGHTGBM_MODULES = ("lightgbm", "synapse.ml.lightgbm")
KERAS_MODULES = ("matchlake.lake.models.networks",)


@dataclass(frozen=True)
class Recipe:
    """One way to train a win model."""

    # The share of the rows in each part of the split.
    split_shares: tuple[float, ...]
    # How many rows it can make use of.
    sample_rows: int
    train: Callable[[Lake, Sample, Settings], TrainingResult]
    # Modules that it will need and that are slow to import. They are imported while Spark profiles the rows.
    preload: tuple[str, ...]
    # `max_rows` can make any recipe's sample smaller. With this, it can make it larger too.
    sample_can_grow: bool = False

    def sample_size(self, max_rows: int | None) -> int:
        """How many rows to draw, if there are that many."""
        if not max_rows:
            return self.sample_rows
        if self.sample_can_grow:
            return max_rows
        return min(max_rows, self.sample_rows)


def _train_paper(lake: Lake, sample: Sample, settings: Settings) -> TrainingResult:
    from matchlake.hearthstone.training import paper  # Optuna and scikit-learn are slow to import.

    return paper.train(lake, sample, settings)


RECIPES = {
    "default": Recipe(
        split_shares=splits.FOLD_SHARES,
        sample_rows=stack.NETWORK_ROWS,
        train=partial(stack.train, config=stack.FULL_ENSEMBLE),
        preload=LIGHTGBM_MODULES + KERAS_MODULES,
    ),
    "fast": Recipe(
        split_shares=splits.FOLD_SHARES,
        sample_rows=stack.LIGHTGBM_ROWS,
        train=partial(stack.train, config=stack.LIGHTGBM_ALONE),
        preload=LIGHTGBM_MODULES,
    ),
    "paper": Recipe(
        split_shares=splits.PAPER_SHARES,
        sample_rows=1_000_000,
        train=_train_paper,
        preload=LIGHTGBM_MODULES,
        sample_can_grow=True,
    ),
}
