"""A win model: an ensemble's members, the routes that blend them into one probability, and its files."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import special

from matchlake.hearthstone.features import extraction
from matchlake.hearthstone.features.encoded import EncodedSnapshots
from matchlake.hearthstone.features.encoder import FeatureEncoder, Imputation
from matchlake.hearthstone.model import own_features
from matchlake.hearthstone.model.members import ENGINES, Member
from matchlake.hearthstone.model.transforms import ColumnTransform
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.plugins import Part, Plugins

STRUCTURE_FILE = "structure.json"
ENCODER_FIELDS = ("features", "heroes", "vocabulary", "attributes", "card_columns", "extras")


@dataclass(frozen=True)
class Route:
    """Which members predict for one kind of snapshot, and how their logits become one."""

    members: list[str]
    # A calibrating blend of the members' logits, or of the second layer's if there is one.
    weights: list[float] = field(default_factory=list)
    bias: float = 0.0
    # The member that is stacked on the others.
    second_layer: str | None = None
    imputation: Imputation = "leave_out"


@dataclass(frozen=True)
class WinModel:
    """Predicts the probability that the player wins."""

    encoder: FeatureEncoder
    members: dict[str, Member]
    # A snapshot with an unseen card takes the route `unseen`, any other the route `known`.
    routes: dict[str, Route]

    @property
    def parts(self) -> list[Part]:
        """The user's own features and members that it cannot predict without."""
        of_members = [self.members[name].part for name in _used_members(self.routes)]
        return list(dict.fromkeys(filter(None, [*(own.part for own in self.encoder.own_features), *of_members])))

    def predict(self, snapshots: EncodedSnapshots) -> np.ndarray:
        """Each snapshot's win probability."""
        has_unseen_cards = snapshots.has_unseen_cards
        logits = np.zeros(len(snapshots))
        for name, takes_route in (("known", ~has_unseen_cards), ("unseen", has_unseen_cards)):
            if takes_route.any():
                logits[takes_route] = self._route_logits(self.routes[name], snapshots.take(takes_route))
        return special.expit(logits)

    def predict_records(self, snapshots: list[dict[str, Any]]) -> np.ndarray:
        """The same for rows of `hearthstone.snapshots`."""
        return self.predict(self.encoder.encode_records(snapshots))

    def _route_logits(self, route: Route, snapshots: EncodedSnapshots) -> np.ndarray:
        snapshots = self.encoder.impute_unseen(snapshots, route.imputation)
        logits = member_logits([self.members[name] for name in route.members], self.encoder, snapshots)
        if route.second_layer:
            logits = self.members[route.second_layer].matrix_logits(logits)[:, None]
        return logits @ route.weights + route.bias

    def files(self) -> dict[str, bytes]:
        """The content of the model's files, by name: each shard's weights, and the structure that lists them."""
        files: dict[str, bytes] = {}
        for member in self.members.values():
            files.update(zip(_weight_file_names(member), member.weights, strict=True))
        structure = {
            "space": {name: getattr(self.encoder, name) for name in ENCODER_FIELDS},
            "members": [_member_to_json(member) for member in self.members.values()],
            "routes": {name: _route_to_json(route) for name, route in self.routes.items()},
        }
        files[STRUCTURE_FILE] = json.dumps(structure).encode()
        return files

    @classmethod
    def load(cls, stored: StoredModel, plugins: Plugins) -> "WinModel":
        """Read back what `files` gave, but for any members that no route uses."""
        structure = json.loads((stored.folder / STRUCTURE_FILE).read())
        if lacking := set(structure["space"]["features"]) - set(extraction.NUMERIC):
            raise MatchlakeError(
                f"model {stored.id} needs the feature {lacking.pop()}, which this version lacks; train anew"
            )
        plugins.require(stored.needs, stored.id)
        routes = {name: _route_from_json(entry) for name, entry in structure["routes"].items()}
        encoder = FeatureEncoder(**structure["space"], own_features=own_features.load(stored, plugins))
        used = [entry for entry in structure["members"] if entry["name"] in _used_members(routes)]
        return cls(encoder, {entry["name"]: _member_from_json(entry, stored, plugins) for entry in used}, routes)


def member_logits(members: Sequence[Member], encoder: FeatureEncoder, snapshots: EncodedSnapshots) -> np.ndarray:
    """A row for each snapshot, a column for each member."""
    chunk_logits = []
    for chunk in snapshots.chunks():
        matrix = encoder.matrix(chunk)
        chunk_logits.append(np.column_stack([member.logits(encoder, chunk, matrix) for member in members]))
    return np.concatenate(chunk_logits).astype(np.float32)


def _used_members(routes: dict[str, Route]) -> list[str]:
    return [name for route in routes.values() for name in [*route.members, route.second_layer] if name]


def _weight_file_names(member: Member) -> list[str]:
    extension = ENGINES[member.engine].extension
    return [f"{member.name}-{shard}.{extension}" for shard in range(len(member.weights))]


def _member_to_json(member: Member) -> dict[str, Any]:
    return {
        "name": member.name,
        "engine": member.engine,
        "trained_by": member.trained_by,
        "rows": member.rows,
        "weights": _weight_file_names(member),
        "view": asdict(member.transform),
        "importance": member.importance,
        "secret_bonus": member.secret_bonus,
        "part": member.part and member.part.record,
    }


def _member_from_json(entry: dict[str, Any], stored: StoredModel, plugins: Plugins) -> Member:
    return Member(
        name=entry["name"],
        engine=entry["engine"],
        trained_by=entry["trained_by"],
        rows=entry["rows"],
        weights=[(stored.folder / name).read() for name in entry["weights"]],
        transform=ColumnTransform(**entry["view"]),
        importance=entry["importance"],
        secret_bonus=entry.get("secret_bonus", 0.0),
        part=plugins.needed(entry["part"], stored.id) if entry.get("part") else None,
    )


def _route_to_json(route: Route) -> dict[str, Any]:
    return {
        "members": route.members,
        "weights": route.weights,
        "bias": route.bias,
        "second_layer": route.second_layer,
        "treatment": route.imputation,
    }


def _route_from_json(entry: dict[str, Any]) -> Route:
    return Route(
        members=entry["members"],
        weights=entry["weights"],
        bias=entry["bias"],
        second_layer=entry["second_layer"],
        imputation=entry["treatment"],
    )
