"""What a log tells of a game as a whole: its row of `hearthstone.game_logs`."""

import pyarrow as pa
from hearthstone.enums import GameTag

from matchlake.hearthstone.classes import hero_card_id
from matchlake.hearthstone.ingest.replays.card_parts import CardParts
from matchlake.hearthstone.ingest.replays.cards import Record, class_of, name_of, tag
from matchlake.hearthstone.ingest.replays.decisions import Decisions
from matchlake.hearthstone.tables import GAME_LOGS

ROW = GAME_LOGS.arrow_of([name for name in GAME_LOGS.columns if name != "dataset"])
# A shorter list holds only the cards that the game happened to show.
MIN_DECK_SIZE = 30


def game_log(parts: list[Decisions], of_game: Record, log_id: int, source: str) -> pa.Table:
    """`of_game` has the columns that the game's snapshots share."""
    first, last, recording = parts[0], parts[-1], parts[0].recording
    (opponent,) = (player for player in first.game.players if player is not first.recorder)
    deck = sorted(name_of(card_id) for card_id in recording.decks.get(first.recorder_id, []))
    if len(deck) < MIN_DECK_SIZE:
        deck = []
    cards = CardParts()
    cards.in_deck.update(deck)
    cards.drawn.update(first.first_hand)
    for part in parts:
        cards.add(part.card_parts)
    row = of_game | {
        "log_id": log_id,
        "played_on": recording.started_at and recording.started_at.date(),
        "build": recording.build or None,
        "mode": _in_words(recording.game_type),
        "format": _in_words(recording.format_type),
        "player_hero_card_id": hero_card_id(class_of(first.recorder)),
        "opponent_hero_card_id": hero_card_id(class_of(opponent)),
        "went_first": first.went_first,
        "total_turns": tag(last.game, GameTag.TURN),
        "decisions": sum(len(part.snapshots) for part in parts),
        "deck": deck or None,
        "cards": cards.as_records(),
        "source": source,
    }
    return pa.Table.from_pylist([row], ROW)


def _in_words(name: str) -> str | None:
    """`GT_VS_FRIEND` is `vs_friend`."""
    word = name.removeprefix("GT_").removeprefix("FT_").lower()
    return None if word == "unknown" else word
