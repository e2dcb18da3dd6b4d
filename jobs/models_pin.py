from matchlake.lake import models, registry
from matchlake.lake.job import ModelArgument, Summary, launch
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake


def run(lake: Lake, model_id: ModelArgument) -> Summary:
    """Make a model the current one, whatever is trained later. Pin an earlier model to roll back."""
    lake.require_existing()
    with writing(lake, "models pin"):
        model = registry.find(lake, model_id)
        models.pin(lake, model.game, model.id)
    return Summary(f"{model.id} is now the current {model.game} model", {"model_id": model.id})


if __name__ == "__main__":
    launch(run)
