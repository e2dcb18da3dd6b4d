"""How many rows each member learns from: as many as the user asks for, or else as suit the cluster."""

import math

from msgspec.structs import replace
from pyspark.sql import SparkSession

from matchlake.hearthstone.training.learners import CARD_NETWORK, LIGHTGBM, LOGISTIC
from matchlake.hearthstone.training.recipe_files import Blend, TwoLayers
from matchlake.hearthstone.training.recipes import Recipe
from matchlake.hearthstone.training.sample import TASK_BYTES
from matchlake.lake.spark import cluster

# A recipe states its rows for this many slots.
BASE_SLOTS = 2
# These spread a fit over tasks. Any other member of a blend is fitted in one, and keeps its `rows`.
SCALING_OUT = (LIGHTGBM, LOGISTIC, CARD_NETWORK)


def count_slots(spark: SparkSession, recipe: Recipe, population: int) -> int:
    """The slots, as far as the rows give them work and they have the memory for it."""
    members = recipe.file.members.values() if recipe.is_blend else ()
    fewest_rows = min([recipe.file.sample_rows, *(member.rows or population for member in members)])
    if population <= fewest_rows:
        return BASE_SLOTS
    return cluster.slots_with_memory(spark, math.ceil(BASE_SLOTS * population / fewest_rows), TASK_BYTES)


def sized(recipe: Recipe, max_rows: int | None, slots: int) -> Blend | TwoLayers:
    """The recipe's file, with the rows that this training is to use."""

    def grown(rows: int) -> int:
        return max_rows or rows * max(slots, BASE_SLOTS) // BASE_SLOTS

    file = recipe.file
    if isinstance(file, Blend):
        members = {
            name: replace(member, rows=grown(member.rows)) if recipe.learners[name] in SCALING_OUT else member
            for name, member in file.members.items()
        }
        file = replace(file, members=members)
    sample_rows = max(grown(file.sample_rows), *(member.rows or 0 for member in file.members.values()))
    return replace(file, sample_rows=max_rows or sample_rows)
