"""The table of team ratings."""

import pyarrow as pa

from matchlake.dota import reading
from matchlake.dota.model.ratings import Ratings
from matchlake.dota.tables import MATCHES, TEAM_RATINGS
from matchlake.lake.folder import LakeFolder


def compute(lake: LakeFolder) -> pa.Table:
    ratings = Ratings()
    if lake.count(MATCHES, not_null="radiant_team_id"):
        ratings.play(reading.read_results(lake, datasets=None))
    columns = zip(*ratings.rows, strict=True) if ratings.rows else [[]] * len(TEAM_RATINGS.columns)
    return pa.table(list(map(list, columns)), TEAM_RATINGS.arrow)
