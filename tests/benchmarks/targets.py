"""The ratios that the jobs aim at. One whose commands were not run is left out."""

from contextlib import suppress

INGEST, LABELLED = "hearthstone ingest", "hearthstone ingest (test)"
TRAINING_ROWS, TEST_ROWS = 2_000_000, 750_000


def ratios(seconds):
    """Each target's title, its limit, and a function that gives its ratio."""

    def full(title):
        return seconds[title, "full", "cli"]

    def small(title):
        return seconds[title, "small", "cli"]

    def baseline(name):
        return seconds[f"baseline: {name}", "" if name == "bare session" else "full", ""]

    def after_start_up(title):
        return full(title) - small(title)

    def on_one_slot(title):
        return seconds[title, "slots", "full"] - seconds[title, "slots", "small"]

    def large(title, rows):
        return seconds[title, "tenfold", rows]

    yield "`ingest`, over DuckDB", "≤ 2", lambda: full(INGEST) / baseline("DuckDB")
    yield (
        "A row with a label file, over one without, after start-up",
        "≤ 1.2",
        lambda: (after_start_up(LABELLED) / TEST_ROWS) / (after_start_up(INGEST) / TRAINING_ROWS),
    )
    for title, limit in (("hearthstone train (fast)", 0.5), ("hearthstone train", 1), ("hearthstone score", 0.27)):
        yield f"`{title}`, over the `lightgbm` fit", f"≤ {limit}", lambda t=title: full(t) / baseline("lightgbm")
    for title in (INGEST, "hearthstone check", "hearthstone score"):
        yield (
            f"`{title}` of 1,000 rows, over a bare session",
            "≤ 1.2",
            lambda t=title: small(t) / baseline("bare session"),
        )
    for title in ("report", "dota evaluate", "dota evaluate (no updates)", "datasets drop"):
        yield f"`{title}`, over a bare session", "≤ 0.5", lambda t=title: full(t) / baseline("bare session")
    yield (
        "`ingest` of game logs after start-up, over HearthSim's parser",
        "≤ 1",
        lambda: after_start_up("hearthstone ingest (game logs)") / baseline("HearthSim's parser"),
    )
    for title in (INGEST, "hearthstone score", "hearthstone train"):
        yield f"`{title}`: two slots' rate over one's", "≥ 1.6", lambda t=title: on_one_slot(t) / after_start_up(t)
    for title in (INGEST, "hearthstone check", "hearthstone score", "dota ingest"):
        more = f"{title} (1,000 more)"
        yield f"`{title}` of ten times the rows", "≤ 12", lambda t=title: large(t, "x10") / large(t, "x1")
        yield f"`{more}`, over an empty lake", "≤ 1.5", lambda t=more: large(t, "x10") / large(t, "x0")


def show(seconds):
    print("\n| Ratio | Target | Measured |\n|---|---|---|")
    for title, limit, ratio in ratios(seconds):
        with suppress(KeyError):
            print(f"| {title} | {limit} | {ratio():.2f} |")
