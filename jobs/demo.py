import logging
import shlex

from matchlake.command.launch import launch
from matchlake.demo.files import write_all
from matchlake.jobs import (
    dota_check,
    dota_evaluate,
    dota_ingest,
    dota_odds,
    dota_suggest,
    dota_train,
    hearthstone_evaluate,
    hearthstone_ingest,
    hearthstone_score,
    hearthstone_train,
    report,
)
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites

log = logging.getLogger("matchlake.demo")
TRAIN, LATER = "synthetic", "synthetic-later"
QUERIES = (
    "SELECT item, zone, count FROM ops.drift WHERE is_unseen ORDER BY count DESC",
    "SELECT route, count(*), avg(win_probability) FROM hearthstone.current_predictions GROUP BY route",
    "SELECT player_class, opponent_class, games, win_rate FROM hearthstone.matchups ORDER BY rank",
    "SELECT name, other_name, similarity FROM dota.hero_neighbours WHERE rank = 1",
)


def run(lake: Lake) -> Summary:
    """Run both pipelines on synthetic games, and write a report."""
    inputs = lake.root / "_demo"
    # Its models would become current, and its heroes replace real ones.
    if lake.marker.exists() and not inputs.exists():
        raise UsageError(f"{lake.root} holds other data; give the demo a lake of its own with --lake")
    files = write_all(inputs)
    with writing(lake, "demo") as this, suites.preloading(lake):
        this.details["synthetic"] = True
        log.info("Hearthstone, on synthetic games")
        results = [
            hearthstone_ingest.run(lake, name, [files[file]])
            for name, file in ((TRAIN, "games"), (LATER, "later-games"))
        ]
        results += [
            hearthstone_train.run(lake, [TRAIN]),
            hearthstone_score.run(lake, LATER),
            hearthstone_evaluate.run(lake, [LATER]),
        ]
        log.info("Dota, on synthetic drafts")
        results += [
            dota_ingest.run(lake, [files[file]], name) for name, file in ((TRAIN, "drafts"), (LATER, "later-drafts"))
        ]
        results += [
            dota_check.run(lake, [LATER], [TRAIN]),
            dota_train.run(lake, [TRAIN]),
            dota_evaluate.run(lake, [LATER]),
        ]
        results.append(dota_suggest.run(lake, allies=["Ash Blade", "Bog Blade"], top=3))
        results.append(dota_odds.run(lake, radiant=["Ash Blade", "Bog Oracle"], dire=["Cliff Ram"]))
        page = report.run(lake, (lake.root / "report.html").uri).details["file"]
    where = shlex.quote(str(lake.root))
    ending = ["All of this is synthetic data: the figures say nothing about real games. Try:"]
    ending += [f'  matchlake sql --lake {where} "{query}"' for query in QUERIES]
    ending += [f"  matchlake hearthstone review synthetic-2-0 --lake {where}", f"Then open {page}"]
    return Summary("\n\n".join([*(result.text for result in results), "\n".join(ending)]), {"report": page})


if __name__ == "__main__":
    launch(run)
