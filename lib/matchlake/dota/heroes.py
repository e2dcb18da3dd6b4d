"""The names and roles of heroes, as the lake has them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from matchlake.dota.names import Names, initials, normalised
from matchlake.dota.nicknames import NICKNAMES
from matchlake.dota.tables import HEROES, OWN_NICKNAMES
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder

ROLE_COLOURS = {"support": "blue", "carry": "red", "both": "purple", "neither": "grey"}
INTERNAL_PREFIX = "npc_dota_hero_"


@dataclass(frozen=True)
class Roster:
    """The heroes that the lake knows, which may be more than a model does."""

    names: Names
    roles: dict[int, list[str]]

    @classmethod
    def of(cls, lake: LakeFolder) -> "Roster":
        return cls.of_rows(lake.read_records(HEROES), lake.read_records(OWN_NICKNAMES))

    @classmethod
    def of_rows(cls, heroes: list[dict[str, Any]], nicknames: list[dict[str, Any]]) -> "Roster":
        own_nicknames = {normalised(row["nickname"]): row["hero"] or "" for row in nicknames}
        names = hero_names(heroes, own_nicknames)
        return cls(names, {hero["hero_id"]: hero["roles"] or [] for hero in heroes})

    def hero_id(self, id_or_name: int | str) -> int:
        return id_or_name if isinstance(id_or_name, int) else self.names.find(id_or_name)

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


def hero_names(heroes: list[dict[str, Any]], own_nicknames: dict[str, str]) -> Names:
    """From rows of `dota.heroes`. A hero also goes by its initials, its internal name, and its common nicknames."""
    names = {hero["hero_id"]: hero["name"] or "" for hero in heroes}
    nicknames = {normalised(name): of_hero for name, of_hero in NICKNAMES.items()}
    aliases = defaultdict(set)
    for hero in heroes:
        name, internal_name = names[hero["hero_id"]], hero["internal_name"] or ""
        others = [initials(name), internal_name, internal_name.removeprefix(INTERNAL_PREFIX)]
        for alias in [*others, *nicknames.get(normalised(name), [])]:
            aliases[normalised(alias)].add(hero["hero_id"])
    return Names("hero", names, dict(aliases), own_nicknames)
