"""The steps of a scheduled run: each fails on its own, and all are reported together."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from matchlake.lake.errors import MatchlakeError, TooLittleData, describe
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary


@dataclass
class Steps:
    """The record of one game's steps in a run."""

    lake: Lake
    game: str
    dataset: str
    # Each step taken or planned: game, step, status, text and details.
    noted: list[dict[str, Any]] = field(default_factory=list)
    errors: dict[str, MatchlakeError] = field(default_factory=dict)

    def take(self, step: str, act: Callable[[], Summary]) -> None:
        """Take a step, as a run of its own within the scheduled one."""
        with self.isolated(step):
            with writing(self.lake, f"{self.game} {step}", self.dataset):
                summary = act()
            self.note(step, "done", summary.text, summary.details)

    @contextlib.contextmanager
    def isolated(self, step: str) -> Iterator[None]:
        """A step that fails for a reason of its own does not keep the others from running."""
        try:
            yield
        except TooLittleData as error:
            self.note(step, "waiting", describe(error))
        except MatchlakeError as error:
            self.errors[step] = error
            self.note(step, error.status, f"{describe(error)}\n{error.findings}".strip())

    def note(self, step: str, status: str, text: str, details: dict[str, Any] | None = None) -> None:
        self.noted.append({"game": self.game, "step": step, "status": status, "text": text, "details": details or {}})


def summary_of(games: Sequence[Steps], output: str) -> Summary:
    """The run's summary. If a step failed, the gravest error is raised instead, with the summary as its findings."""
    steps = [step for game in games for step in game.noted]
    errors = sorted((error for game in games for error in game.errors.values()), key=lambda e: e.exit_code)
    status = errors[0].status if errors else "succeeded"
    text = "\n".join(f"{step['game']} {step['step']} ({step['status']}): {step['text']}" for step in steps)
    summary = Summary(text or "Nothing is due.", {"status": status, "steps": steps}).printed_as(output)
    if errors:
        raise type(errors[0])(str(errors[0]), summary.text)
    return summary
