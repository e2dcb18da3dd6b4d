"""The options that several jobs share."""

from typing import Annotated, Literal

import typer

Dataset = Annotated[str, typer.Option("--dataset", help="The name of the dataset.")]
AnyDataset = Annotated[str | None, typer.Option("--dataset", help="Only this dataset.")]
ChampionOf = Annotated[str | None, typer.Option("--dataset", help="Use this dataset's champion.")]
AnyGame = Annotated[str | None, typer.Option("--game", help="Only this game.")]
Datasets = Annotated[list[str], typer.Option("--dataset", help="A dataset; may be given more than once.")]
References = Annotated[list[str], typer.Option("--against", help="The reference dataset; may be given more than once.")]
ModelId = Annotated[str | None, typer.Option("--model", help="A model id. Default: the current model.")]
Patches = Annotated[list[str] | None, typer.Option("--patch", help="Only these patches.")]
MetaDatasets = Annotated[
    list[str] | None,
    typer.Option("--dataset", help="Read only this dataset's matches, and use its model. Default: all."),
]
Level = Annotated[
    Literal["public", "league"] | None,
    typer.Option(help="Whose chances. Default: league if teams are named, else public, as far as the model has both."),
]
Rank = Annotated[str | None, typer.Option(help="For public matches: a medal such as divine, or a tier such as 72.")]
Questions = Annotated[
    str | None, typer.Option("--file", help="Many questions, a JSON line each; - for standard input.")
]
Output = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the answer.")]
Top = Annotated[int, typer.Option(min=1, help="How many heroes to list.")]
ModelArgument = Annotated[str, typer.Argument(help="A model id, from `matchlake models list`.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 100, help="Seeds sampling, splits and training.")]
Suite = Annotated[str | None, typer.Option(help="A Great Expectations suite to use in place of the built-in one.")]
Replace = Annotated[bool, typer.Option("--replace", help="Let a corrected record take the place of the stored one.")]
FailOnShift = Annotated[bool, typer.Option("--fail-on-shift", help="Exit 3 on shift, instead of warning.")]
