from matchlake.command.launch import launch
from matchlake.command.options import Datasets, ModelId
from matchlake.hearthstone.tables import GAME
from matchlake.hearthstone.validation.evaluation import evaluate
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, dataset: Datasets, model: ModelId = None) -> Summary:
    """Measure a model on labelled games that it was not trained on."""
    with writing(lake, "hearthstone evaluate", dataset):
        return evaluate(lake, dataset, registry.use(lake, GAME, model, dataset))


if __name__ == "__main__":
    launch(run)
