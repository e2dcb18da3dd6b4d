from matchlake.hearthstone.evaluation import evaluate
from matchlake.hearthstone.tables import GAME
from matchlake.lake import registry
from matchlake.lake.job import Datasets, ModelId, Summary, launch
from matchlake.lake.runs import writing
from matchlake.lake.tables import Lake


def run(lake: Lake, dataset: Datasets, model: ModelId = None) -> Summary:
    """Measure a model on labelled games that it was not trained on."""
    with writing(lake, "hearthstone evaluate", dataset):
        return evaluate(lake, dataset, registry.use(lake, GAME, model))


if __name__ == "__main__":
    launch(run)
