"""The `matchlake` command: finds the job, and imports nothing else."""

import sys
from importlib import import_module

# Each is a module in `jobs`, with an underscore for the space.
COMMANDS = {
    "demo": "Run everything on generated data",
    "hearthstone ingest": "Store snapshots from JSON files, Power.log or HSReplay",
    "hearthstone check": "Flag card and feature shift against a reference",
    "hearthstone train": "Train a win model",
    "hearthstone score": "Predict win probabilities",
    "hearthstone evaluate": "Measure a model on labelled games that it has not seen",
    "hearthstone study": "Show what a split by row hides, over LightGBM's tree sizes",
    "dota fetch": "Download drafts from OpenDota",
    "dota ingest": "Store drafts, heroes and patches from files",
    "dota check": "Flag new heroes, rate shifts and a changed draft order",
    "dota train": "Train hero embeddings and a draft model",
    "dota evaluate": "Measure a model on later matches, beside baselines",
    "dota similar": "List a hero's nearest heroes",
    "dota suggest": "Rank heroes for a team or a draft in progress",
    "dota scout": "Show what a team picks and bans",
    "models list": "List the models",
    "models pin": "Make a model the current one",
    "models unpin": "Make the newest model the current one again",
    "models drop": "Delete a model and its rows",
    "datasets list": "List the datasets",
    "datasets drop": "Delete a dataset",
    "sql": "Query the tables by name",
    "register": "Add the tables to Spark's catalog",
    "run": "Do whatever a pipeline file makes due",
    "report": "Write an HTML report",
    "maintain": "Compact and vacuum the tables",
    "doctor": "Check Java, jars, native libraries and write access",
    "jars": "Fetch the jars that spark-submit needs, and print their paths",
    "pack": "Archive the code and packages that executors need",
}


def main() -> None:
    arguments = sys.argv[1:]
    for command in COMMANDS:
        words = command.split()
        if arguments[: len(words)] == words:
            from matchlake.command.launch import launch

            job = import_module(f"matchlake.jobs.{'_'.join(words)}")
            return launch(job.run, arguments[len(words) :], f"matchlake {command}")
    if arguments == ["--version"]:
        from importlib.metadata import version

        return print(version("matchlake"))
    group = [command for command in COMMANDS if command.split()[:1] == arguments[:1]]
    rest = arguments[bool(group) :]
    if rest and rest[0] not in ("-h", "--help"):
        given = " ".join(arguments[: 1 + bool(group)])
        print(f"error: there is no command {given!r}; see `matchlake --help`", file=sys.stderr)
        sys.exit(2)
    listing = "\n".join(f"  {command:22}{COMMANDS[command]}" for command in group or COMMANDS)
    usage = f"Usage: matchlake COMMAND [--lake URI] [--verbose] [--help]\n\n{listing}\n"
    (sys.stdout if rest else sys.stderr).write(usage)
    sys.exit(0 if rest else 2)
