"""Finding a hero or a team by what a person types."""

import difflib
import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from matchlake.dota.tables import HEROES, TEAMS
from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location
from matchlake.lake.schema import Table
from matchlake.lake.store import Store

ROLE_COLOURS = {"support": "blue", "carry": "red", "both": "purple", "neither": "grey"}


@dataclass(frozen=True)
class Names:
    """Ids and their names, of one kind of thing."""

    kind: str
    names: dict[int, str]

    def __getitem__(self, number: int) -> str:
        return self.names.get(number) or f"{self.kind} {number}"

    def find(self, typed: str) -> int:
        """By id, or by name in any case and spacing, or by a prefix that only one name has."""
        wanted = _plain(typed)
        plain = {number: _plain(name) for number, name in self.names.items()}
        exact = [number for number, name in plain.items() if name == wanted]
        if wanted.isdecimal() and (int(wanted) in plain or not exact):
            return int(wanted)
        found = exact or [number for number, name in plain.items() if wanted and name.startswith(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(f"{self[number]} ({number})" for number in found[:8])
            raise UsageError(f"{typed!r} could be {choices}; give more of the name, or the id")
        close = difflib.get_close_matches(wanted, plain.values(), 3, 0.6)
        guesses = [self[n] for name in close for n in plain if plain[n] == name]
        guesses += [self[n] for n, name in plain.items() if len(wanted) > 2 and wanted in name and name not in close]
        hint = (
            f"did you mean {' or '.join(guesses[:3])}?"
            if guesses
            else f"give its id, or ingest a list of {self.kind} names"
        )
        raise UsageError(f"no {self.kind} is named {typed!r}; {hint}")


@dataclass(frozen=True)
class Roster:
    """The heroes that the lake knows, which may be more than a model does."""

    names: Names
    roles: dict[int, list[str]]

    @classmethod
    def of(cls, store: Store) -> "Roster":
        heroes = _copied_rows(store, HEROES)
        names = Names("hero", {hero["hero_id"]: hero["name"] for hero in heroes})
        return cls(names, {hero["hero_id"]: hero["roles"] or [] for hero in heroes})

    def role(self, hero: int) -> str:
        roles = self.roles.get(hero, [])
        return ("neither", "carry", "support", "both")[("Carry" in roles) + 2 * ("Support" in roles)]

    def with_role(self, role: str) -> set[int]:
        if heroes := {hero for hero, roles in self.roles.items() if role.lower() in map(str.lower, roles)}:
            return heroes
        known = ", ".join(sorted({name for roles in self.roles.values() for name in roles}))
        raise UsageError(
            f"no hero has the role {role!r}; " + (f"the roles are {known}" if known else "ingest heroes first")
        )


def team_names(store: Store) -> Names:
    return Names("team", {team["team_id"]: team["name"] or "" for team in _copied_rows(store, TEAMS)})


def copy_of(store: Store, table: Table) -> Location:
    """Heroes and teams are also kept as JSON, for the commands that answer without Spark."""
    return store.root / "_derived" / f"{table.name}.json"


def _copied_rows(store: Store, table: Table) -> list[dict[str, Any]]:
    return json.loads(copy_of(store, table).read()) if copy_of(store, table).exists() else []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name)).casefold()
