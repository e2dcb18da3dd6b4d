"""The names and roles of heroes and the names of teams, and finding either by what a person types."""

import difflib
import re
import unicodedata
from dataclasses import dataclass

from matchlake.dota.tables import HEROES, TEAMS
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder

ROLE_COLOURS = {"support": "blue", "carry": "red", "both": "purple", "neither": "grey"}
MAX_CANDIDATES_SHOWN = 8
MAX_GUESSES = 3


@dataclass(frozen=True)
class Names:
    """The names of heroes or of teams, by id. `kind` says which, for messages."""

    kind: str
    names: dict[int, str]

    def __getitem__(self, id_: int) -> str:
        return self.names.get(id_) or f"{self.kind} {id_}"

    def find(self, text: str) -> int:
        """The id that `text` means: an id, a name in any case and spacing, or a prefix that only one name has."""
        query = normalised(text)
        names = {id_: normalised(name) for id_, name in self.names.items()}
        candidates = [id_ for id_, name in names.items() if name == query]
        # A team's name may be a number, but a known id comes first.
        if query.isdecimal() and (int(query) in names or not candidates):
            return int(query)
        if query and not candidates:
            candidates = [id_ for id_, name in names.items() if name.startswith(query)]

        if not candidates:
            raise UsageError(f"no {self.kind} is named {text!r}; {self._hint(query, names)}")
        if len(candidates) > 1:
            choices = ", ".join(f"{self[id_]} ({id_})" for id_ in candidates[:MAX_CANDIDATES_SHOWN])
            raise UsageError(f"{text!r} could be {choices}; give more of the name, or the id")
        return candidates[0]

    def _hint(self, query: str, names: dict[int, str]) -> str:
        """Offer the names that are spelt like the query, and then those that contain it."""
        close_names = difflib.get_close_matches(query, names.values(), MAX_GUESSES, cutoff=0.6)
        guesses = []
        for close_name in close_names:
            guesses += [self[id_] for id_, name in names.items() if name == close_name]
        if len(query) > 2:
            guesses += [self[id_] for id_, name in names.items() if query in name and name not in close_names]
        if not guesses:
            return f"give its id, or ingest a list of {self.kind} names"
        return f"did you mean {' or '.join(guesses[:MAX_GUESSES])}?"


@dataclass(frozen=True)
class Roster:
    """The heroes that the lake knows, which may be more than a model does."""

    names: Names
    roles: dict[int, list[str]]

    @classmethod
    def of(cls, lake: LakeFolder) -> "Roster":
        heroes = lake.read_records(HEROES)
        names = Names("hero", {hero["hero_id"]: hero["name"] or "" for hero in heroes})
        return cls(names, {hero["hero_id"]: hero["roles"] or [] for hero in heroes})

    def role(self, hero: int) -> str:
        """Whether the hero is a `carry`, a `support`, `both` or `neither`."""
        roles = self.roles.get(hero, [])
        if "Carry" in roles and "Support" in roles:
            return "both"
        if "Carry" in roles:
            return "carry"
        if "Support" in roles:
            return "support"
        return "neither"

    def with_role(self, role: str) -> set[int]:
        """The ids of the heroes that have this role, in any case."""
        heroes = {hero for hero, roles in self.roles.items() if role.lower() in map(str.lower, roles)}
        if not heroes:
            known = ", ".join(sorted({name for roles in self.roles.values() for name in roles}))
            hint = f"the roles are {known}" if known else "ingest heroes first"
            raise UsageError(f"no hero has the role {role!r}; {hint}")
        return heroes


def team_names(lake: LakeFolder) -> Names:
    teams = lake.read_records(TEAMS)
    return Names("team", {team["team_id"]: team["name"] or "" for team in teams})


def normalised(name: str) -> str:
    """Only the letters and digits, without case or accents."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name)).casefold()
