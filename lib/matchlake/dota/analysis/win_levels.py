"""Choosing the level of play and the model for questions about winning, and reading what those need from the lake."""

import shlex
from collections.abc import Callable, Collection, Sequence

from matchlake.dota import reading
from matchlake.dota.analysis import models
from matchlake.dota.analysis.draft_requests import Matchup, Request
from matchlake.dota.analysis.odds import Level, Oddsmaker
from matchlake.dota.analysis.recency import newest_drafts
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES
from matchlake.dota.model.win_model import LeaguePart, PublicPart, WinModel
from matchlake.dota.patches import Calendar, version_of
from matchlake.dota.tables import PATCHES, PUBLIC_MATCHES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel

PARTS = {"league": models.LEAGUE_PART, "public": models.PUBLIC_PART}


def oddsmaker_for(
    lake: LakeFolder,
    model_id: str | None,
    datasets: Sequence[str] | None,
    level: Level | None,
    questions: Collection[Matchup | Request],
) -> Oddsmaker:
    """Without a level, two teams imply league and a rank public. Else it is public, if the current model has that."""
    wanted = level or implied_level(questions)
    needs = [PARTS[wanted]] if wanted else []
    if not level:
        needs.append(models.EITHER_PART)
    stored = models.use(lake, model_id, datasets, *needs)
    parts, roster = WinModel.load(stored), Roster.of(lake)
    if parts.public and parts.public_effects and level_for(parts, wanted) == "public":
        newest_id = reading.last_public_id(lake, datasets)
        is_behind = newest_id > parts.public.last_stored_id
        return Oddsmaker.for_public(
            roster, parts.public, parts.public_effects, lapse(lake, parts.public, newest_id), is_behind
        )
    assert parts.league
    newest = newest_drafts(lake, datasets)
    return for_league(stored, parts.league, roster, newest, lambda: reading.read_results(lake, datasets))


def for_league(
    stored: StoredModel, league: LeaguePart, roster: Roster, newest: Drafts, read_results: Callable[[], Drafts]
) -> Oddsmaker:
    """The model's own matches count too, where the lake no longer has them."""
    recent = DraftModel.load(stored).recent
    drafts = recent.union(newest)[-RECENT_MATCHES:]
    return Oddsmaker.for_league(roster, league, drafts, lambda: recent.union(read_results()))


def level_for(parts: WinModel, wanted: Level | None) -> Level:
    """The level that is wanted, as far as the model has it; by default public."""
    return "public" if parts.public and not (wanted == "league" and parts.league) else "league"


def implied_level(questions: Collection[Matchup | Request]) -> Level | None:
    if any(asked.radiant_team_id and asked.dire_team_id for asked in questions):
        return "league"
    return "public" if any(asked.avg_rank_tier for asked in questions) else None


def lapse(lake: LakeFolder, public: PublicPart, newest_id: int) -> str | None:
    """What to tell the user, if the lake's newest public match is known to be of a later patch than the model's."""
    if newest_id <= public.last_stored_id:
        return None
    for newest in lake.read_arrow(PUBLIC_MATCHES, ["dataset", "patch", "start_time"], match_id=newest_id).to_pylist():
        later_patches = [newest["patch"]] if public.patch and newest["patch"] else []
        if public.start_time and newest["start_time"]:
            calendar = Calendar.of(lake.read_records(PATCHES))
            of_newest = calendar.patch_at(newest["start_time"])
            if of_newest and of_newest != calendar.patch_at(public.start_time):
                later_patches.append(of_newest)
        for patch in later_patches:
            if version_of(patch) != version_of(public.patch):
                update = shlex.join(["matchlake", "dota", "update", "--dataset", newest["dataset"]])
                return f"the lake has matches of patch {patch}, and the model has none; run `{update}`"
    return None
