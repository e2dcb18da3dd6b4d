"""Keeps a member from taking the play of a secret for the loss of a card and its mana.

Secrets are rare, and simulated games have none, so results tell little of their worth. That players choose to play them
tells more: a secret is worth at least what it costs. So each member is asked about states before and after such a play,
and is given what it would lose as a bonus for each of the player's secrets.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.features.from_snapshots import collect_snapshots
from matchlake.hearthstone.features.standing import SECRET_MANA
from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import member_logits
from matchlake.hearthstone.tables import ID, SNAPSHOTS
from matchlake.hearthstone.training.held_out import NEWEST, HeldOut
from matchlake.hearthstone.validation.splits import NEWEST_FOLD
from matchlake.lake.lake import Lake
from matchlake.lake.tables.conditions import Between

Snapshot = dict[str, Any]
# By the fold that they were fitted without; under None, those to ship.
Members = dict[int | None, list[Member]]
STATES = 1000
# In the logit; about a point. A play has to gain this much on average, so that chance does not leave it a loss.
MARGIN = 0.05


@dataclass(frozen=True)
class SecretPlays:
    """States as they were, and as they would be had a card in hand been a secret, and been played."""

    encoder: FeatureEncoder
    before: EncodedSnapshots
    after: EncodedSnapshots

    @classmethod
    def imagine(cls, encoder: FeatureEncoder, states: list[Snapshot]) -> "SecretPlays":
        return cls(encoder, encoder.encode_records(states), encoder.encode_records(list(map(_after_play, states))))

    def with_bonus(self, member: Member) -> Member:
        before, after = (member_logits([member], self.encoder, states).mean() for states in (self.before, self.after))
        return replace(member, secret_bonus=max(0.0, float(before - after) + MARGIN))


def added(lake: Lake, encoder: FeatureEncoder, members: Members, held_out: HeldOut) -> tuple[Members, HeldOut]:
    """The members with their bonuses, and the held-out logits as those would have given them."""
    states = _states_to_play_from(lake, held_out.rows)
    if not states:
        return members, held_out
    plays = SecretPlays.imagine(encoder, states)
    members = {fold: list(map(plays.with_bonus, of_fold)) for fold, of_fold in members.items()}
    bonuses = {fold: {member.name: member.secret_bonus for member in of_fold} for fold, of_fold in members.items()}
    logits = held_out.logits.copy()
    for view, name in logits.columns:
        folds = np.full(len(logits), NEWEST_FOLD) if view == NEWEST else held_out.parts
        logits[view, name] += held_out.rows.secrets * [bonuses[fold][name] for fold in folds.tolist()]
    return members, replace(held_out, logits=logits)


def _states_to_play_from(lake: Lake, held_out: pd.DataFrame) -> list[Snapshot]:
    """Some of the rows in which the player has a card and a secret's mana, as snapshots. No result is read."""
    rows = held_out[(held_out.mana >= SECRET_MANA) & (held_out.cards > 0)]
    if rows.empty:
        return []
    # Ids that lie together are quick to read.
    dataset = rows.dataset.mode()[0]
    ids = rows[ID][rows.dataset == dataset].nsmallest(STATES)
    nearby = lake.scan(SNAPSHOTS, addresses=True, dataset=dataset, gamestate_id=Between.spanning(ids))
    chosen = nearby.where(f"{ID} IN ({', '.join(map(str, ids))})")
    states = collect_snapshots(chosen, ID).to_pylist()
    return [state for state in states if state["player"]["hand"]]


def _after_play(state: Snapshot) -> Snapshot:
    """The card that is most like a secret goes: a spell if there is one, of about that cost."""
    player, extras = state["player"], state["player_extras"] or {}
    hand = sorted(player["hand"], key=lambda card: (card["type"] != "SPELL", abs(card["crystals_cost"] - SECRET_MANA)))
    left = {"hand_count": len(hand) - 1, "crystals_current": player["stats"]["crystals_current"] - SECRET_MANA}
    return state | {
        "player": player | {"hand": hand[1:], "stats": player["stats"] | left},
        "player_extras": extras | {"secret_count": (extras.get("secret_count") or 0) + 1},
    }
