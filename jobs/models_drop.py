from matchlake.command.launch import launch
from matchlake.command.options import ModelArgument
from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, model_id: ModelArgument) -> Summary:
    """Delete a model, with its predictions and figures."""
    lake.require_existing()
    with writing(lake, "models drop"):
        model = registry.find(lake, model_id)
        if registry.pinned(lake, model.game) == model.id:
            raise UsageError(f"{model.id} is pinned; pin another model first, or unpin it")
        for dataset, champion in registry.champions(lake, model.game).items():
            if champion == model.id:
                raise UsageError(f"{model.id} is the champion of {dataset}; pin another model for it with --dataset")
        publishing.drop(lake, model)
    return Summary(f"Dropped {model.game} model {model.id}", {"model_id": model.id})


if __name__ == "__main__":
    launch(run)
