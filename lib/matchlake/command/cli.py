"""The `matchlake` command: finds the job, and imports nothing else."""

import sys

from matchlake.command.commands import COMMANDS, job_of


def main() -> None:
    arguments = sys.argv[1:]
    for command in COMMANDS:
        words = command.split()
        if arguments[: len(words)] == words:
            from matchlake.command.launch import launch

            launch(job_of(command), arguments[len(words) :], f"matchlake {command}")
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(version("matchlake"))
    else:
        sys.exit(_show_usage(arguments))


def _show_usage(arguments: list[str]) -> int:
    """List the commands, or those of one group such as `dota`. Gives the exit code."""
    group = [command for command in COMMANDS if command.split()[:1] == arguments[:1]]
    group_words = 1 if group else 0
    rest = arguments[group_words:]
    if rest and rest[0] not in ("-h", "--help"):
        given = " ".join(arguments[: group_words + 1])
        remedy = "options go after the command" if rest[0].startswith("--") else "see `matchlake --help`"
        print(f"error: there is no command {given!r}; {remedy}", file=sys.stderr)
        return 2
    listing = "\n".join(f"  {command:22}{COMMANDS[command]}" for command in group or COMMANDS)
    usage = f"Usage: matchlake COMMAND [--lake URI] [--plugin FILE] [--verbose] [--help]\n\n{listing}"
    print(usage, file=sys.stdout if rest else sys.stderr)
    return 0 if rest else 2
