from matchlake.command.launch import launch
from matchlake.command.options import Datasets, FailOnShift, References, Suite
from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.profiling import profile_of
from matchlake.hearthstone.tables import FEATURES, SNAPSHOTS
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites


def run(
    lake: Lake, dataset: Datasets, against: References, fail_on_shift: FailOnShift = False, suite: Suite = None
) -> Summary:
    """Flag unseen, vanished and rebalanced cards, shifts in the card distribution, and drift of features."""
    expectations = suites.load("hearthstone_shift", suite)
    with writing(lake, "hearthstone check", dataset), suites.preloading(lake):
        sizes = lake.require(SNAPSHOTS, [*dataset, *against])
        reference_rows = lake.scan(FEATURES, addresses=True, dataset=against)
        reference = ", ".join(against), profile_of(reference_rows, sum(sizes[name] for name in against))
        features = lake.scan(FEATURES, addresses=True, dataset=dataset)
        count = sum(sizes[name] for name in dataset)
        return shift.check(lake, ", ".join(dataset), features, count, reference, expectations, fail_on_shift)


if __name__ == "__main__":
    launch(run)
