from matchlake.dota.evaluation import evaluate
from matchlake.dota.tables import GAME
from matchlake.lake import registry
from matchlake.lake.job import Datasets, ModelId, Patches, Summary, launch
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake


def run(lake: Lake, dataset: Datasets, patch: Patches = None, model: ModelId = None) -> Summary:
    """Measure a model on later matches than it was trained on, beside pick-rate baselines."""
    with writing(lake, "dota evaluate", dataset):
        return evaluate(lake, dataset, patch, registry.use(lake, GAME, model))


if __name__ == "__main__":
    launch(run)
