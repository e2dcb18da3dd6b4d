from matchlake.command.launch import launch
from matchlake.command.options import Datasets, ModelId, Patches
from matchlake.dota.tables import GAME
from matchlake.dota.training.evaluation import evaluate
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, dataset: Datasets, patch: Patches = None, model: ModelId = None) -> Summary:
    """Measure a model on later matches than it was trained on, beside pick-rate baselines."""
    with writing(lake, "dota evaluate", dataset):
        return evaluate(lake, dataset, patch, registry.use(lake, GAME, model, dataset))


if __name__ == "__main__":
    launch(run)
