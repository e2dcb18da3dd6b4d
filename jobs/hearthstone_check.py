from matchlake.command.launch import launch
from matchlake.command.options import Datasets, FailOnShift, References, Suite
from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.extraction import FEATURE_CACHE
from matchlake.hearthstone.tables import FEATURES
from matchlake.lake.lake import Lake
from matchlake.lake.preloading import preloading
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake, dataset: Datasets, against: References, fail_on_shift: FailOnShift = False, suite: Suite = None
) -> Summary:
    """Flag unseen, vanished and rebalanced cards, shifts in the card distribution, and drift of features."""
    expectations = suites.load("hearthstone_shift", suite)
    with preloading(suites.LIBRARY), writing(lake, "hearthstone check", dataset):
        FEATURE_CACHE.refresh(lake)
        sizes = lake.require(FEATURES, [*dataset, *against])
        reference = shift.profile_of(lake.locate(FEATURES, dataset=against), sum(sizes[name] for name in against))
        features, rows = lake.locate(FEATURES, dataset=dataset), sum(sizes[name] for name in dataset)
        return shift.check(
            lake, ", ".join(dataset), features, rows, (", ".join(against), reference), expectations, fail_on_shift
        )


if __name__ == "__main__":
    launch(run)
