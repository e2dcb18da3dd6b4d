"""What training and updating have in common: gathering a model's parts, and publishing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from matchlake.dota.analysis import shift
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.win_model import HeroEffects, PublicPart, WinModel
from matchlake.dota.tables import GAME, MATCHES, PUBLIC_MATCHES
from matchlake.dota.training import embeddings, league_fit, metrics, win_rates
from matchlake.dota.training.baseline import Baseline
from matchlake.dota.training.recipes import RECIPES
from matchlake.dota.training.seen import TRAINED_ON
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import NewModel
from matchlake.lake.models.registry import METRICS, pack
from matchlake.lake.tables.schema import Table
from matchlake.quality.profile import PROFILE_FILE


@dataclass
class Parts:
    lake: Lake
    recipe: str
    roster: Roster
    # Taken before anything is read.
    delta_versions: dict[str, int]
    files: dict[str, bytes] = field(default_factory=dict)
    rows: list[tuple[Table, pd.DataFrame]] = field(default_factory=list)
    validation: list[metrics.Row] = field(default_factory=list)
    members: list[dict[str, Any]] = field(default_factory=list)
    win_model: WinModel = field(default_factory=WinModel)
    newest_match_id: int = 0
    match_count: int = 0

    @classmethod
    def start(cls, lake: Lake, recipe: str) -> "Parts":
        versions = {table.name: lake.version(table) for table in (MATCHES, PUBLIC_MATCHES)}
        return cls(lake, recipe, Roster.of(lake), versions)

    def add_drafts(self, model: DraftModel, drafts: Drafts, trained_on: np.ndarray) -> None:
        """The draft model, win chances for league matches, and what `evaluate` and shift checks need of its data."""
        self.files |= model.files() | Baseline.of(drafts, model.heroes).files()
        self.files[TRAINED_ON] = pack({"match_id": trained_on})
        self.files[PROFILE_FILE] = shift.training_profile(drafts, model.heroes).to_parquet()
        self.rows += (embeddings.tables(model, drafts, self.roster) | win_rates.of_drafts(drafts, model.heroes)).items()

        league = league_fit.fit(drafts, league_fit.edges_of(drafts))
        self.win_model = replace(self.win_model, league=league)
        skills = {metrics.LEAGUE_WINS: league.skill_of_heroes, metrics.TEAM_WINS: league.skill_with_teams}
        self.validation += metrics.of_wins(skills)
        self.members += [
            {"name": RECIPES[self.recipe].member, "trained_by": "Keras", "rows": len(drafts)},
            {"name": "league_wins", "trained_by": "numpy", "rows": len(drafts)},
        ]
        self.newest_match_id = int(trained_on.max())
        self.match_count += len(drafts)

    def add_public(self, part: PublicPart, effects: HeroEffects, tables: Mapping[Table, pd.DataFrame]) -> None:
        self.win_model = replace(self.win_model, public=part, public_effects=effects)
        self.rows += tables.items()
        self.validation += metrics.of_wins({metrics.PUBLIC_WINS: part.skill})
        self.members.append({"name": "public_wins", "trained_by": "numpy, on Spark", "rows": part.matches})
        self.match_count += part.matches

    def publish(self, datasets: Sequence[str], title: str, manifest: dict[str, Any]) -> str:
        """Gives the model's id. The manifest needs `labelled_rows`, `public_rows` and `settings`."""
        tables = {METRICS: metrics.as_table(self.validation, "validation", title)}
        for table in dict(self.rows):
            tables[table] = self._with_names(pd.concat([rows for of, rows in self.rows if of == table]))
        details = metrics.as_details(self.validation)
        headlines = {"next choice top-5": "next_choice_top_5", "public AUC": "win_public_auc"}
        manifest = manifest | {
            "datasets": list(datasets),
            "training_rows": self.match_count,
            "validation": ", ".join(f"{name} {details[key]:.3f}" for name, key in headlines.items() if key in details),
            "members": self.members,
            "delta_versions": self.delta_versions,
            "is_leaky": False,
            "newest_match_id": self.newest_match_id,
        }
        new = NewModel(self.lake, GAME, self.recipe)
        new.publish(self.files | self.win_model.files(), dict(tables), manifest)
        return new.id

    def _with_names(self, rows: pd.DataFrame) -> pd.DataFrame:
        for id_column, name_column in (("hero_id", "name"), ("other_id", "other_name")):
            if id_column in rows:
                rows[name_column] = rows[id_column].map(
                    {id_: self.roster.names[id_] for id_ in rows[id_column].unique()}
                )
        return rows
