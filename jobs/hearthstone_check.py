import logging

from matchlake.command.launch import launch
from matchlake.command.options import Datasets, FailOnShift, References, Suite
from matchlake.hearthstone.analysis import shift
from matchlake.hearthstone.features.from_snapshots import fit_features
from matchlake.hearthstone.features.kept_profiles import profile_of_datasets
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.hearthstone.tables import FEATURES, SNAPSHOTS
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.quality import suites

log = logging.getLogger("matchlake.check")


def run(
    lake: Lake, dataset: Datasets, against: References, fail_on_shift: FailOnShift = False, suite: Suite = None
) -> Summary:
    """Flag unseen, vanished and rebalanced cards, shifts in the card distribution, and drift of features."""
    expectations = suites.load("hearthstone_shift", suite)
    with writing(lake, "hearthstone check", dataset), suites.preloading(lake):
        sizes = lake.require(SNAPSHOTS, [*dataset, *against])
        log.info("Profiling %s snapshots", f"{sum(sizes.values()):,}")
        own: list[OwnFeature] = []
        if parts := list(lake.plugins.parts("feature").values()):
            own, _ = fit_features(lake, lake.scan(FEATURES, addresses=True, dataset=against), parts)
        reference = ", ".join(against), profile_of_datasets(lake, against, None, own)
        return shift.check(lake, dataset, reference, own, expectations, fail_on_shift)


if __name__ == "__main__":
    launch(run)
