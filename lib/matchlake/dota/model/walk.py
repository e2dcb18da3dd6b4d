"""Walking forward: asking a model about past matches, each with only the matches before it as its history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import Drafts
from matchlake.dota.model.history import RECENT_MATCHES, History
from matchlake.dota.model.questions import Questions

# A draft is not shown the newest so many matches before it, since they were probably still being played.
IN_PLAY = 5
# One history is built for so many drafts, and the network gets so many at a time.
HISTORY_MATCHES = 250
BATCH_MATCHES = 50


@dataclass(frozen=True)
class Batch:
    """Some drafts, and how one scorer ranks the heroes for questions about them."""

    drafts: Drafts
    heroes: np.ndarray
    # Gives (drafts, questions, heroes); higher is better.
    scores: Callable[[Questions], np.ndarray]


def fresh(model: DraftModel, drafts: Drafts, rows: np.ndarray) -> Iterator[Batch]:
    """The drafts in these rows, which rise, each with the history as it stood when it was drafted."""
    for chunk in in_parts(rows, HISTORY_MATCHES):
        times = (chunk - IN_PLAY).clip(0)
        oldest = max(times[0] - RECENT_MATCHES, 0)
        earlier, times = drafts[oldest : times[-1]], times - oldest
        history = History(earlier, model.heroes_with(earlier), np.unique(times))
        for part, time in zip(in_parts(chunk, BATCH_MATCHES), in_parts(times, BATCH_MATCHES), strict=True):
            yield Batch(drafts[part], history.heroes, partial(model.logits, history=history, time=time))


def frozen(model: DraftModel, drafts: Drafts) -> Iterator[Batch]:
    """The drafts, all with the history as it stood when the model was trained."""
    history = model.history(Drafts.empty())
    return in_batches(drafts, history.heroes, partial(model.logits, history=history))


def in_batches(drafts: Drafts, heroes: np.ndarray, scores: Callable[[Questions], np.ndarray]) -> Iterator[Batch]:
    for part in in_parts(np.arange(len(drafts)), BATCH_MATCHES):
        yield Batch(drafts[part], heroes, scores)


def in_parts(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]
