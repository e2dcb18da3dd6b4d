from matchlake.command.launch import launch
from matchlake.command.options import Datasets, ModelId, Seed
from matchlake.dota.analysis import models
from matchlake.dota.training.update import update
from matchlake.lake.lake import Lake
from matchlake.lake.models import publishing
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


def run(lake: Lake, dataset: Datasets, model: ModelId = None, seed: Seed = 0) -> Summary:
    """Train the current model further on the matches that it has not seen. The new model takes its place."""
    with writing(lake, "dota update", dataset):
        stored = models.for_datasets(lake, model, dataset)
        summary = update(lake, stored, dataset, seed)
        publishing.hand_over(lake, stored, summary.details["model_id"])
    return summary


if __name__ == "__main__":
    launch(run)
