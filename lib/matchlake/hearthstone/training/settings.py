"""What a user chooses about a training run."""

from dataclasses import dataclass

from matchlake.hearthstone.validation.splits import Split


@dataclass(frozen=True)
class Settings:
    """Stored with the model, under these names."""

    # The name of a built-in recipe, or the path of a file.
    recipe: str = "default"
    split: Split = "games"
    max_rows: int | None = None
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
