"""A few measures of who is ahead, each of which counts everything of its kind.

Few games cannot tell what a rare thing such as a secret is worth. Here it is given the worth of the usual one, and so
shares what is learnt of cards, mana and minions.
"""

import numpy as np

from matchlake.hearthstone.features.arrays import Columns
from matchlake.hearthstone.features.batch import Snapshots

# The logistic member relies on these most.
KEY_FEATURES = (
    "player_health",
    "opponent_health",
    "crystals_lead",
    "resource_lead",
    "tempo_lead",
    "strength_lead",
    "lethal_margin",
    "danger",
)
# A secret is taken for a play of three mana: in attack and health, a 3/4 minion; in damage spared, an Ice Barrier.
SECRET_MANA = 3
SECRET_STATS = 7
SECRET_HEALTH = 8


def features(known: Snapshots) -> Columns:
    """From the features of the board, the hand and the extras."""

    def lead(name: str) -> np.ndarray:
        return known[f"player_{name}"] - known[f"opponent_{name}"]

    weapons = {side: known[f"{side}_weapon_durability"].clip(0) for side in ("player", "opponent")}
    weapon_lead = np.sign(weapons["player"]) - np.sign(weapons["opponent"])
    weapon_damage = {side: known[f"{side}_weapon_attack"] * durability for side, durability in weapons.items()}
    # A weapon deals about two damage for each mana.
    weapon_mana_lead = (weapon_damage["player"] - weapon_damage["opponent"]) / 2
    secret_lead = lead("secret_count")
    mana_in_play_lead = known["minion_cost_sum_lead"] + SECRET_MANA * secret_lead + weapon_mana_lead
    return {
        "crystals_lead": lead("crystals_all"),
        "resource_lead": known["cards_lead"] + secret_lead + weapon_lead + lead("quest_count") + lead("dormant_count"),
        "tempo_lead": mana_in_play_lead + known["spendable_mana"] - lead("overload_owed"),
        "strength_lead": known["board_lead"] + SECRET_STATS * secret_lead + lead("dormant_stats"),
        "danger": known["threat_margin"] - SECRET_HEALTH * known["player_secret_count"],
    }
