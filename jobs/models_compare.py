from matchlake.command.launch import launch
from matchlake.command.options import Datasets, ModelArgument, Output
from matchlake.games import GAMES
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline.experiments import compare


def run(
    lake: Lake, first: ModelArgument, second: ModelArgument, dataset: Datasets, output: Output = "table"
) -> Summary:
    """Give the first model's loss less the second's, with its interval, on labelled games that are new to both."""
    lake.require_existing()
    with writing(lake, "models compare", dataset):
        one, other = registry.find(lake, first), registry.find(lake, second)
        if one == other:
            raise UsageError(f"both models are {first}; give two different ones")
        if one.game != other.game:
            raise UsageError(f"{first} is a model of {one.game}, and {second} of {other.game}; give two of one game")
        return compare(lake, GAMES[one.game], one, other, dataset).printed_as(output)


if __name__ == "__main__":
    launch(run)
