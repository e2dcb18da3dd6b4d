"""A recipe: which members a win model has, and how they are trained. The built-in ones are files too."""

import logging
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from matchlake.hearthstone.training import own_members
from matchlake.hearthstone.training.learners import CARD_NETWORK, LEARNERS, LIGHTGBM, LOGISTIC, Learner
from matchlake.hearthstone.training.recipe_files import Blend, BlendMember, LayerMember, TwoLayers
from matchlake.hearthstone.training.setting_checks import require_count
from matchlake.hearthstone.validation import splits
from matchlake.lake import toml
from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location
from matchlake.lake.plugins import Part, Plugins

log = logging.getLogger(__name__)

BUILT_IN = ("default", "fast", "paper")
# The leaderboard and the two layers have rows of these names.
RESERVED_NAMES = ("stack", "conservative", "second_layer")


@dataclass(frozen=True)
class Recipe:
    name: str
    file: Blend | TwoLayers
    features: list[Part]
    # By member.
    learners: dict[str, Learner]

    @property
    def is_blend(self) -> bool:
        return isinstance(self.file, Blend)

    @property
    def split_shares(self) -> tuple[float, ...]:
        """The share of the rows in each part of the split."""
        return splits.FOLD_SHARES if self.is_blend else splits.PAPER_SHARES


def load(given: str, plugins: Plugins) -> Recipe:
    """A built-in recipe, which gains all the plugins' members; or a file, which has those that it lists."""
    own = plugins.parts("member")
    name, content = (given, _built_in(given)) if given in BUILT_IN else _read(given)
    for taken in own.keys() & {*LEARNERS, *(content["members"] if given in BUILT_IN else ())}:
        raise UsageError(f"{own[taken]} of {own[taken].plugin.path} has the name of a built-in one; rename it")
    if given in BUILT_IN:
        content["members"] |= {member: {} for member in own}
    file = _as_file(content, given)

    learners = LEARNERS | {member: own_members.learner(part) for member, part in own.items()}
    features = plugins.parts("feature")
    wanted = features if file.features is None else dict.fromkeys(file.features)
    try:
        chosen = [_look_up("feature", feature, features) for feature in wanted]
        recipe = Recipe(name, file, chosen, _learners_of(file, learners))
        if given not in BUILT_IN or own:  # It takes seconds of imports.
            _check(recipe)
    except UsageError as error:
        raise UsageError(f"recipe {given}: {error}") from error
    for unused in own.keys() - {member.learner or name for name, member in file.members.items()}:
        log.warning("The recipe does not list the member %s, so it is left out", unused)
    return recipe


def _built_in(name: str) -> dict[str, Any]:
    return toml.read(Location.of(str(files("matchlake.hearthstone") / "recipes" / f"{name}.toml")))


def _read(path: str) -> tuple[str, dict[str, Any]]:
    """The file's name, and its content on top of the recipe that it extends."""
    file, names = Location.of(path), ", ".join(BUILT_IN)
    if not file.info().is_file:
        raise UsageError(f"there is no recipe {path!r}; give one of {names}, or the path of a TOML file")
    content = toml.read(file)
    if "extends" not in content and "method" in content:
        return file.name, content
    base = content.pop("extends", None)
    if base not in BUILT_IN:
        raise UsageError(f'{path} needs a line such as extends = "fast", with one of {names}; or else a `method`')
    return file.name, _merged(_built_in(base), content)


def _as_file(content: dict[str, Any], given: str) -> Blend | TwoLayers:
    if isinstance(members := content.get("members"), dict):
        kind = LayerMember if content.get("method") == "two_layers" else BlendMember
        for name, member in members.items():  # One by one, or an error would not say which.
            toml.convert(member, kind, f"{given}: member {name} (its learner's own settings go in `settings`)")
    return toml.convert(content, Blend | TwoLayers, given)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        are_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if are_tables else value
    return merged


def _look_up[Value](kind: str, name: str, known: dict[str, Value]) -> Value:
    if name not in known:
        raise UsageError(
            f"there is no {kind} {name!r} (there are: {', '.join(known) or 'none'}); "
            "if it is your own, name its file with --plugin or `plugins`"
        )
    return known[name]


def _learners_of(file: Blend | TwoLayers, known: dict[str, Learner]) -> dict[str, Learner]:
    learners: dict[str, Learner] = {}
    for name, member in file.members.items():
        if name in RESERVED_NAMES:
            raise UsageError(f"no member may be called {name}")
        if isinstance(member, LayerMember) and member.like:
            learners[name] = _look_up("earlier member", member.like, learners)
        else:
            learners[name] = _look_up("learner", member.learner or name, known)
    return learners


def _check(recipe: Recipe) -> None:
    """Refuse what would otherwise fail late, or be ignored."""
    for name, member in recipe.file.members.items():
        learner = recipe.learners[name]
        try:
            if isinstance(member, BlendMember):
                _check_blend_member(member, learner)
            else:
                _check_layer_member(member, learner)
        except UsageError as error:
            raise UsageError(f"member {name}: {error}") from error
    if isinstance(recipe.file, TwoLayers):
        LIGHTGBM.check(recipe.file.conservative)
        LIGHTGBM.check(recipe.file.second_layer)
        for name, member in recipe.file.members.items():
            if member.like and recipe.file.members[member.like].like:
                raise UsageError(f"member {name}: `like` must name a member that has no `like` itself")


def _check_blend_member(member: BlendMember, learner: Learner) -> None:
    if member.columns and learner in (LOGISTIC, CARD_NETWORK):
        raise UsageError("it chooses its own columns")
    if member.top_columns and learner != LIGHTGBM:
        raise UsageError("top_columns is only for LightGBM")
    settings = dict(member.settings)
    if learner == LIGHTGBM and "max_trees" in settings:
        require_count("max_trees", settings.pop("max_trees"))
    learner.check(settings)


def _check_layer_member(member: LayerMember, learner: Learner) -> None:
    if learner in (LOGISTIC, CARD_NETWORK):
        raise UsageError('it needs method = "blend"')
    if bool(member.like) != bool(member.top_columns) or (member.like and (member.learner or member.search)):
        raise UsageError("`like` goes with top_columns, and with no learner or search")
    if any(not 0 < low < high for low, high in member.search.values()):
        raise UsageError("each range of a search is [low, high], above zero")
    learner.check(member.settings | {key: low for key, (low, _) in member.search.items()})
