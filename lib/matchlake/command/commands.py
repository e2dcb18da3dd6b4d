"""The table of commands. Each is a module in `jobs`, with an underscore for the space."""

from collections.abc import Callable
from importlib import import_module

COMMANDS = {
    "demo": "Run everything on generated data",
    "hearthstone ingest": "Store snapshots from JSON, Parquet, Delta or game logs",
    "hearthstone check": "Flag card and feature shift against a reference",
    "hearthstone train": "Train a win model",
    "hearthstone score": "Predict win probabilities",
    "hearthstone predict": "Give win probabilities for a file or a game log, with no Spark",
    "hearthstone evaluate": "Measure a model on labelled games that it has not seen",
    "hearthstone review": "List a game's decisions, with the swings and their causes",
    "hearthstone study": "Show what a split by row hides, over LightGBM's tree sizes",
    "dota fetch": "Download drafts or public matches from OpenDota",
    "dota ingest": "Store drafts, public matches, heroes and patches from files",
    "dota check": "Flag new heroes, rate shifts and a changed draft order",
    "dota train": "Train hero embeddings, a draft model and win chances",
    "dota update": "Train the current model further on the matches since",
    "dota evaluate": "Walk forward through later matches: frozen, fresh and updated",
    "dota similar": "List a hero's nearest heroes",
    "dota suggest": "Rank heroes for a team or a draft in progress",
    "dota odds": "Give the chance that Radiant wins, and what each hero adds",
    "dota scout": "Show what a team picks and bans",
    "models list": "List the models",
    "models compare": "Compare two models on games that are new to both",
    "models export": "Log a model to MLflow, and register it",
    "models pin": "Make a model the current one",
    "models unpin": "Make the newest model the current one again",
    "models drop": "Delete a model and its rows",
    "datasets list": "List the datasets",
    "datasets drop": "Delete a dataset",
    "quarantine list": "List the records that were set aside, and why",
    "quarantine retry": "Judge the quarantined records again",
    "sql": "Query the tables by name",
    "register": "Add the tables to Spark's catalog",
    "run": "Do whatever a pipeline file makes due",
    "status": "Show the open alerts",
    "pipelines drop": "Close the alerts of a pipeline that no longer runs",
    "report": "Write an HTML report",
    "maintain": "Compact and vacuum the tables",
    "doctor": "Check Java, jars, native libraries and write access",
    "jars": "Fetch the jars that spark-submit needs, and print their paths",
    "pack": "Archive the code and packages that executors need",
}


def job_of(command: str) -> Callable:
    """The command's `run` function. Only this job is imported: some take seconds."""
    return import_module(f"matchlake.jobs.{command.replace(' ', '_')}").run
