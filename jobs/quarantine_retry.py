from matchlake.command.launch import launch
from matchlake.command.options import AnyDataset, AnyGame, Replace, Suite
from matchlake.game import Game
from matchlake.games import games_named, games_with
from matchlake.intake.format import Format
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.request import Request
from matchlake.intake.retry import quarantined_sources
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites
from matchlake.quality.rules import REJECTED_SHARE

COUNTS = ("records", "stored", "quarantined", "duplicates")


def run(
    lake: Lake, dataset: AnyDataset = None, game: AnyGame = None, suite: Suite = None, replace: Replace = False
) -> Summary:
    """Judge the quarantined records again, as after a change of the suite or an upgrade, and store those that pass."""
    lake.require_existing()
    games = games_with(lake, dataset, game) if dataset else games_named(game)
    with writing(lake, "quarantine retry", dataset) as this:
        due = [
            (game, records, name)
            for game in games
            for records in game.formats
            for name in _datasets(lake, records)
            if dataset in (None, name)
        ]
        if suite and len({game.name for game, *_ in due}) > 1:
            raise UsageError("a suite is for one game; say which with --game")
        summaries = [_retry(lake, game, records, name, suite, replace) for game, records, name in due]
        totals = {count: sum(summary.details[count] for summary in summaries) for count in COUNTS}
        this.details = dict(totals)
    return Summary("\n".join(summary.text for summary in summaries) or "Nothing is in quarantine.", totals)


def _datasets(lake: Lake, records: Format) -> list[str]:
    rows = lake.read_arrow(QUARANTINE, ["dataset", "meant_for"], game=records.game).to_pylist()
    return sorted({row["dataset"] for row in rows if row["meant_for"] == records.meant_for})


def _retry(lake: Lake, game: Game, records: Format, dataset: str, suite: str | None, replace: bool) -> Summary:
    validity = suites.without(suites.load(f"{game.name}_validity", suite), REJECTED_SHARE)
    sources, gone = quarantined_sources(lake, records, dataset)
    if sources:
        summary = game.ingest(
            lake, Request(dataset, sources, validity, replace, is_retry=True, meant_for=records.meant_for)
        )
    else:
        summary = Summary(f"{dataset}: nothing to judge", dict.fromkeys(COUNTS, 0))
    notes = [f"  {name} is gone, so its games stay in quarantine" for name in gone]
    return Summary("\n".join([f"{game.name} {summary.text}", *notes]), summary.details)


if __name__ == "__main__":
    launch(run)
