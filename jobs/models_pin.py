from matchlake.command.launch import launch
from matchlake.command.options import ModelArgument
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, model_id: ModelArgument) -> Summary:
    """Make a model the current one, whatever is trained later. Pin an earlier model to roll back."""
    lake.require_existing()
    with writing(lake, "models pin"):
        model = registry.find(lake, model_id)
        publishing.pin(lake, model.game, model.id)
    return Summary(f"{model.id} is now the current {model.game} model", {"model_id": model.id})


if __name__ == "__main__":
    launch(run)
