"""The tables of hero embeddings and their neighbours."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from matchlake.dota.heroes import ROLE_COLOURS, Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.tables import EMBEDDINGS, NEIGHBOURS
from matchlake.lake.tables.schema import Table

NEIGHBOUR_COUNT = 10


def tables(model: DraftModel, drafts: Drafts, roster: Roster) -> dict[Table, pd.DataFrame]:
    return {EMBEDDINGS: _embeddings(model, drafts, roster), NEIGHBOURS: _neighbours(model)}


def _embeddings(model: DraftModel, drafts: Drafts, roster: Roster) -> pd.DataFrame:
    # Unit vectors, as in the cosine: an embedding's length mostly tells how often the hero is seen.
    projected = PCA(2).fit_transform(model.unit_embeddings)
    roles = [roster.role(hero) for hero in model.heroes]
    return pd.DataFrame(
        {
            "hero_id": model.heroes,
            "embedding": list(model.embeddings),
            "pca_x": projected[:, 0],
            "pca_y": projected[:, 1],
            "picks": drafts.multi_hot(model.heroes, drafts.is_pick).sum(axis=0),
            "role": roles,
            "role_colour": [ROLE_COLOURS[role] for role in roles],
        }
    )


def _neighbours(model: DraftModel) -> pd.DataFrame:
    similarities = model.similarities()
    nearest = np.argsort(-similarities, axis=1)[:, :NEIGHBOUR_COUNT]
    hero, position = np.indices(nearest.shape).reshape(2, -1)
    other = nearest[hero, position]
    return pd.DataFrame(
        {
            "hero_id": model.heroes[hero],
            "rank": position + 1,
            "other_id": model.heroes[other],
            "similarity": similarities[hero, other],
        }
    )
