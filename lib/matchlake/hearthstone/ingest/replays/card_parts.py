"""The part that each of the recorder's cards had in a game."""

from collections import Counter
from dataclasses import dataclass, field, fields

from hearthstone.entities import Card

from matchlake.hearthstone.ingest.replays.cards import Record, name_of

# It is dealt with the opening hand, and is in no deck.
COIN = "The Coin"


@dataclass
class CardParts:
    """Each part's copies, by the card's name."""

    in_deck: Counter[str] = field(default_factory=Counter)
    offered: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    drawn: Counter[str] = field(default_factory=Counter)
    played: Counter[str] = field(default_factory=Counter)

    def note_mulligan(self, offered: list[Card], opening_hand: list[Card]) -> None:
        self.offered.update(names_of(offered))
        self.kept.update(names_of([card for card in offered if card in opening_hand]))

    def add(self, other: "CardParts") -> None:
        for part in fields(self):
            getattr(self, part.name).update(getattr(other, part.name))

    def as_records(self) -> list[Record]:
        copies = {part.name: getattr(self, part.name) for part in fields(self)}
        names = sorted({name for counts in copies.values() for name in counts})
        return [{"name": name} | {part: counts[name] for part, counts in copies.items()} for name in names]


def names_of(cards: list[Card]) -> list[str]:
    """Of those that came from the deck, and that the log shows."""
    names = [name_of(card.card_id) for card in cards if card.card_id]
    return [name for name in names if name != COIN]
