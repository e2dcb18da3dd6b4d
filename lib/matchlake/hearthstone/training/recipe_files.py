"""The layout of a recipe's file. docs/plugins.md describes each setting."""

from typing import Annotated, Any

import msgspec

from matchlake.lake.toml import Count, Section

Rows = Annotated[int, msgspec.Meta(ge=200)]
# A member's name is also that of its files.
Name = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z][A-Za-z0-9_]{0,59}\Z")]


class MemberSection(Section, kw_only=True):
    # By default, the one with the member's name.
    learner: str | None = None
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    # Names or patterns; by default all.
    columns: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None
    top_columns: Count | None = None


class BlendMember(MemberSection, kw_only=True):
    rows: Rows = 80_000


class LayerMember(MemberSection, kw_only=True):
    rows: Rows | None = None
    search: dict[str, tuple[int | float, int | float]] = msgspec.field(default_factory=dict)
    like: str | None = None


class RecipeFile(Section, kw_only=True, tag_field="method"):
    sample_rows: Rows
    # By default, all that the plugins have.
    features: list[str] | None = None


class Blend(RecipeFile, kw_only=True, tag="blend"):
    holdout_rows: Rows
    bootstrap_rows: Rows
    members: Annotated[dict[Name, BlendMember], msgspec.Meta(min_length=1)]


class TwoLayers(RecipeFile, kw_only=True, tag="two_layers"):
    conservative: dict[str, Any]
    second_layer: dict[str, Any]
    members: Annotated[dict[Name, LayerMember], msgspec.Meta(min_length=1)]
