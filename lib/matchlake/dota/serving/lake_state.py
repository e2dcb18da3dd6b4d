"""What a model reads from the lake beside its weights, as it stood at one moment."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from matchlake.dota import reading
from matchlake.dota.analysis import win_levels
from matchlake.dota.analysis.recency import newest_drafts
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.win_model import WinModel
from matchlake.dota.tables import HEROES, OWN_NICKNAMES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.models.registry import pack, unpack

NOTES_FILE = "lake_state.json"
NEWEST_FILE = "lake_newest_drafts.npz"
RESULTS_FILE = "lake_results.npz"


@dataclass(frozen=True)
class LakeState:
    # The rows of these two tables.
    heroes: list[dict[str, Any]]
    nicknames: list[dict[str, Any]]
    # Why the model's public chances no longer hold, if they do not.
    lapse: str | None
    newest: Drafts
    # All matches without their steps, for the teams' ratings.
    results: Drafts

    @classmethod
    def of(cls, lake: LakeFolder, parts: WinModel) -> "LakeState":
        return cls(
            heroes=lake.read_records(HEROES),
            nicknames=lake.read_records(OWN_NICKNAMES),
            lapse=win_levels.lapse(lake, parts.public, reading.last_public_id(lake, None)) if parts.public else None,
            newest=newest_drafts(lake, None),
            results=reading.read_results(lake, None) if parts.league else Drafts.empty(),
        )

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        notes = {"heroes": self.heroes, "nicknames": self.nicknames, "lapse": self.lapse}
        return {
            NOTES_FILE: json.dumps(notes, default=str).encode(),
            NEWEST_FILE: pack(asdict(self.newest)),
            RESULTS_FILE: pack(asdict(self.results)),
        }

    @classmethod
    def load(cls, folder: Location) -> "LakeState":
        newest, results = (Drafts(**unpack((folder / name).read())) for name in (NEWEST_FILE, RESULTS_FILE))
        return cls(**json.loads((folder / NOTES_FILE).read()), newest=newest, results=results)
