"""A win model: members, and for each route the way that their predictions become one probability."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from matchlake.hearthstone.features.encoder import FeatureEncoder, States, Treatment
from matchlake.hearthstone.model.members import EXTENSIONS, Member, View
from matchlake.lake.models.registry import StoredModel

ROUTES = ("known", "unseen")


@dataclass(frozen=True)
class Route:
    members: list[str]
    # A calibrating blend of the members' logits, or of the second layer's if there is one.
    weights: list[float] = field(default_factory=list)
    bias: float = 0.0
    second_layer: str | None = None
    treatment: Treatment = "leave_out"


@dataclass(frozen=True)
class WinModel:
    space: FeatureEncoder
    members: dict[str, Member]
    routes: dict[str, Route]

    def predict(self, states: States) -> np.ndarray:
        """A snapshot with an unseen card takes the route `unseen`, any other the route `known`."""
        logits, is_unseen = np.zeros(len(states)), states.has_unseen_cards
        for route, takes_it in zip(map(self.routes.__getitem__, ROUTES), (~is_unseen, is_unseen), strict=True):
            if takes_it.any():
                treated = self.space.treated(states.take(takes_it), route.treatment)
                inputs = first_layer([self.members[name] for name in route.members], self.space, treated)
                if route.second_layer:
                    inputs = self.members[route.second_layer].matrix_logits(inputs)[:, None]
                logits[takes_it] = inputs @ route.weights + route.bias
        return special.expit(logits)

    def files(self) -> dict[str, bytes]:
        members = [{**vars(m), "view": asdict(m.view), "weights": _file_names(m)} for m in self.members.values()]
        routes = {name: asdict(route) for name, route in self.routes.items()}
        structure = {"space": asdict(self.space), "members": members, "routes": routes}
        weights = {
            name: content
            for m in self.members.values()
            for name, content in zip(_file_names(m), m.weights, strict=True)
        }
        return weights | {"structure.json": json.dumps(structure).encode()}

    @classmethod
    def load(cls, stored: StoredModel) -> "WinModel":
        def member(entry: dict[str, Any]) -> Member:
            weights = [(stored.folder / name).read() for name in entry["weights"]]
            return replace(Member(**entry), view=View(**entry["view"]), weights=weights)

        structure = json.loads((stored.folder / "structure.json").read())
        routes = {name: Route(**route) for name, route in structure["routes"].items()}
        return cls(
            FeatureEncoder(**structure["space"]),
            {entry["name"]: member(entry) for entry in structure["members"]},
            routes,
        )


def first_layer(members: list[Member], space: FeatureEncoder, states: States) -> np.ndarray:
    """One column of logits for each member."""
    columns = []
    for chunk in states.chunks():
        matrix = space.matrix(chunk)
        columns.append(np.column_stack([member.logits(space, chunk, matrix) for member in members]))
    return np.concatenate(columns).astype(np.float32)


def _file_names(member: Member) -> list[str]:
    return [f"{member.name}-{shard}.{EXTENSIONS[member.engine]}" for shard in range(len(member.weights))]
