"""Finding a hero or a team by what a person types."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from matchlake.lake.errors import UsageError
from matchlake.lake.summary import CONTROL_CHARACTER

MAX_CANDIDATES_SHOWN = 8
MAX_GUESSES = 3


@dataclass(frozen=True)
class Names:
    """The names of heroes or of teams, by id. `kind` says which, for messages."""

    kind: str
    names: dict[int, str]
    # By each `normalised` word: the ids that commonly go by it; and the name or id that the user has given it.
    aliases: dict[str, set[int]] = field(default_factory=dict)
    own_aliases: dict[str, str] = field(default_factory=dict)
    # What else tells each of several ids apart, for when a text could mean any of them.
    describe: Callable[[list[int]], list[str]] = lambda ids: [""] * len(ids)
    # What `find` has taken each text for that was not the name itself.
    readings: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, id_: int) -> str:
        return CONTROL_CHARACTER.sub(" ", self.names.get(id_) or f"{self.kind} {id_}")

    def find(self, text: str) -> int:
        """The id that `text` means, in any case and spacing. What could mean several is refused."""
        query = normalised(text)
        if query in self.own_aliases and query not in self._normalised_names.values():
            try:
                found = self._find(self.own_aliases[query])
            except UsageError as error:
                raise UsageError(f"your nickname {text!r} is for {self.own_aliases[query]!r}, but {error}") from error
        else:
            found = self._find(text)
        if self.names.get(found) and query != self._normalised_names[found]:
            self.readings[text] = self[found]
        return found

    def fault_of_own_alias(self, alias: str) -> str | None:
        """Why it would not work, if it would not."""
        if alias in self._normalised_names.values():
            return f"your nickname {alias!r} is a {self.kind}'s name, and keeps that meaning"
        try:
            self.find(alias)
        except UsageError as error:
            return str(error)
        return None

    def describe_readings(self) -> list[str]:
        """A line for the user, if there are any."""
        readings = ", ".join(f"{text!r} as {name}" for text, name in self.readings.items())
        return [f"Read {readings}."] if readings else []

    def _find(self, text: str) -> int:
        query = normalised(text)
        # A team's name may be a number, but a known id comes first.
        if query.isdecimal() and (int(query) in self.names or query not in self._normalised_names.values()):
            if int(query) >= 2**63 or text.strip().startswith("-"):
                raise UsageError(f"no {self.kind} has the id {text[:40]!r}")
            return int(query)
        candidates = next((ids for ids in self._candidates(query) if ids), []) if query else []
        if not candidates:
            raise UsageError(f"no {self.kind} is named {text!r}; {self._hint(query)}")
        if len(candidates) > 1:
            shown = candidates[:MAX_CANDIDATES_SHOWN]
            choices = ", ".join(
                f"{self[id_]} ({id_}{more})" for id_, more in zip(shown, self.describe(shown), strict=True)
            )
            raise UsageError(f"{text!r} could be {choices}; give more of the name, or the id")
        return candidates[0]

    def _candidates(self, query: str) -> Iterator[list[int]]:
        """Those that it may mean, from the surest reading on: a name, an alias, then a name's start or a word of it."""
        names = self._normalised_names
        yield [id_ for id_, name in names.items() if name == query]
        yield sorted(self.aliases.get(query, ()))
        yield [id_ for id_, name in names.items() if name.startswith(query) or query in words(self.names[id_])]

    def _hint(self, query: str) -> str:
        """Offer the names that are spelt like the query, and then those that contain it."""
        names = self._normalised_names
        close_names = difflib.get_close_matches(query, names.values(), MAX_GUESSES, cutoff=0.6)
        guesses = []
        for close_name in close_names:
            guesses += [self[id_] for id_, name in names.items() if name == close_name]
        if len(query) > 2:
            guesses += [self[id_] for id_, name in names.items() if query in name and name not in close_names]
        if not guesses:
            return (
                "check the spelling, or give its id" if names else f"give its id, or ingest a list of {self.kind} names"
            )
        return f"did you mean {' or '.join(guesses[:MAX_GUESSES])}?"

    @cached_property
    def _normalised_names(self) -> dict[int, str]:
        return {id_: normalised(name) for id_, name in self.names.items()}


def normalised(name: str) -> str:
    """Only the letters and digits, without case or accents."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name)).casefold()


def words(name: str) -> list[str]:
    return [normalised(word) for word in re.split(r"[\s-]+", name) if normalised(word)]


def initials(name: str) -> str:
    """Empty for a name of one word."""
    return "".join(word[0] for word in words(name)) if len(words(name)) > 1 else ""
