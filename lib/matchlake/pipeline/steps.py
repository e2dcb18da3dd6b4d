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

    def take(self, step: str, act: Callable[[], Summary]) -> Summary | None:
        """`run` a step in isolation. None if it failed."""
        with self.isolated(step):
            return self.run(step, act)
        return None

    def run(self, step: str, act: Callable[[], Summary]) -> Summary:
        """Take a step, as a run of its own within the scheduled one."""
        with writing(self.lake, f"{self.game} {step}", self.dataset) as this:
            this.details["is_step"] = True
            summary = act()
        self.note(step, "done", summary.text, summary.details)
        return summary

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

    def withdraw(self, step: str, *statuses: str) -> None:
        """Forget what was noted of a step that is taken again."""
        self.noted = [noted for noted in self.noted if noted["step"] != step or noted["status"] not in statuses]


def gravest_error(games: Sequence[Steps]) -> MatchlakeError | None:
    return min((error for game in games for error in game.errors.values()), key=lambda e: e.exit_code, default=None)


def summary_of(games: Sequence[Steps], output: str) -> Summary:
    """The run's summary. If a step failed, the gravest error is raised instead, with the summary as its findings."""
    steps = [step for game in games for step in game.noted]
    error = gravest_error(games)
    status = error.status if error else "succeeded"
    text = "\n".join(f"{step['game']} {step['step']} ({step['status']}): {step['text']}" for step in steps)
    summary = Summary(text or "Nothing is due.", {"status": status, "steps": steps}).printed_as(output)
    if error:
        raise type(error)(str(error), summary.text)
    return summary
