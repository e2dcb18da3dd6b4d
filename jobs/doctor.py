from matchlake.command.doctor import examine
from matchlake.command.launch import launch
from matchlake.lake.lake import Lake
from matchlake.lake.summary import Summary


def run(lake: Lake) -> Summary:
    """Check Java, the jars, the native libraries, and that the driver and the executors can write to the lake."""
    return examine(lake)


if __name__ == "__main__":
    launch(run)
