"""What to fetch, as the command's options and a pipeline's `[dota.fetch]` both say it.

Every command imports this, so it imports the HTTP client only for a fetch.
"""

from datetime import date
from typing import TYPE_CHECKING, Literal

import msgspec

from matchlake.lake.errors import UsageError
from matchlake.lake.toml import Count, Section

if TYPE_CHECKING:
    from matchlake.dota.ingest.opendota import Client
    from matchlake.dota.ingest.public_route import PublicScope
    from matchlake.dota.ingest.routes import Scope

Route = Literal["explorer", "matches"]
PUBLIC_URL = "https://api.opendota.com/api"


class Fetch(Section, kw_only=True):
    patches: list[str] = msgspec.field(default_factory=list)
    since: date | None = None
    until: date | None = None
    leagues: list[int] = msgspec.field(default_factory=list)
    teams: list[int] = msgspec.field(default_factory=list)
    route: Route = "explorer"
    public: bool = False
    min_rank: str | int | None = None
    max_rank: str | int | None = None
    limit: Count | None = None
    api_url: str = PUBLIC_URL

    def __post_init__(self) -> None:
        # Each refuses a mistake, which should show before a run begins.
        self.scope()
        self.client()

    def scope(self) -> "Scope | PublicScope":
        from matchlake.dota.ingest.public_route import PublicScope
        from matchlake.dota.ingest.routes import Scope

        if not self.public:
            if self.min_rank or self.max_rank or self.limit:
                raise UsageError("--min-rank, --max-rank and --limit are for --public")
            return Scope.of(self.patches, self.since, self.until, self.leagues, self.teams)
        if self.patches or self.leagues or self.teams:
            raise UsageError("public matches are fetched by rank and date, not by --patch, --league or --team")
        return PublicScope.of(self.min_rank, self.max_rank, self.limit, self.since, self.until)

    def client(self) -> "Client":
        from matchlake.dota.ingest.opendota import Client

        return Client(self.api_url)
