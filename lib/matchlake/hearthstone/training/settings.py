"""What a user chooses about a training run."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from matchlake.hearthstone.validation.splits import MIN_ROWS, Split
from matchlake.lake.errors import UsageError


@dataclass(frozen=True)
class Settings:
    """Stored with the model, under these names."""

    # The name of a built-in recipe, or the path of a file.
    recipe: str = "default"
    split: Split = "games"
    max_rows: int | Literal["all"] | None = None
    seed: int = 0
    # For the paper's recipe: the trees in each forest, and the tuning trials for each member.
    trees: int = 100
    trials: int = 12
    # A scheduled run leaves out the groups that it compares models on.
    scheduled: bool = False
    # The dataset that the model is for. The others count only as far as they help there.
    focus: str | None = None

    @property
    def is_leaky(self) -> bool:
        """Whether a game may be on both sides of the split."""
        return self.split == "rows"


def row_limit(given: int | str | None) -> int | Literal["all"] | None:
    """`max_rows`, from the command line or from Python."""
    if given is None:
        return None
    if str(given).lower() == "all":
        return "all"
    with suppress(ValueError):
        if int(given) >= MIN_ROWS:
            return int(given)
    raise UsageError(f"--max-rows must be a whole number of at least {MIN_ROWS}, or `all`")
