"""Writes the demo's input files."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

from matchlake.demo import card_games, drafts
from matchlake.lake.location import Location


def write_lines(file: Location, records: Iterable[dict[str, Any]]) -> str:
    """Write the records as JSON Lines, and give the file's URI."""
    content = "".join(json.dumps(record) + "\n" for record in records).encode()
    # An unchanged file is left alone, so that running the demo again ingests nothing.
    if not file.exists() or file.read() != content:
        file.write(content)
    return file.uri


def write_all(folder: Location) -> dict[str, str]:
    """Write the four files, and give their URIs by name.

    The later card games bring new cards. The later drafts bring a new patch, with new heroes and another order.
    """
    contents = {
        "games": card_games.snapshots(300, seed=1),
        "later-games": card_games.snapshots(100, seed=2, cards=30, game_ids=True),
        "drafts": chain(drafts.heroes(52), drafts.teams(), drafts.matches(500, seed=1)),
        "later-drafts": drafts.matches(150, seed=2, patch=1, hero_count=52, first_id=1001),
    }
    return {name: write_lines(folder / f"synthetic-{name}.jsonl", records) for name, records in contents.items()}
