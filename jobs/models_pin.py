from matchlake.command.launch import launch
from matchlake.command.options import AnyDataset, ModelArgument
from matchlake.games import GAMES
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing, registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, model_id: ModelArgument, dataset: AnyDataset = None) -> Summary:
    """Make a model the current one, whatever is trained later. Pin an earlier model to roll back."""
    lake.require_existing()
    with writing(lake, "models pin"):
        model = registry.find(lake, model_id)
        if dataset and not GAMES[model.game].count_records(lake, dataset):
            lake.require(GAMES[model.game].records.table, [dataset])
        datasets = [dataset] if dataset else _datasets_meant(lake, model)
        publishing.pin_for(lake, model.game, datasets, model.id)
        if not dataset:
            publishing.pin(lake, model.game, model.id)
    roles = [] if dataset else [f"the current {model.game} model"]
    roles += [f"the champion of {name}" for name in datasets]
    return Summary(f"{model.id} is now {' and '.join(roles)}", {"model_id": model.id})


def _datasets_meant(lake: Lake, model: registry.StoredModel) -> list[str]:
    """Of the datasets with a champion: those that the model was trained for, else those of the current model."""
    champions = registry.champions(lake, model.game)
    trained_for = [model.pipeline] if model.pipeline else model.manifest["datasets"]
    current_id = registry.current_id(lake, model.game)
    own = [dataset for dataset in trained_for if dataset in champions]
    return own or [dataset for dataset, champion in champions.items() if champion == current_id]


if __name__ == "__main__":
    launch(run)
