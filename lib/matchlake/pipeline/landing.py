"""Takes in a pipeline's new files. One that is refused is set aside, so that it holds up no other."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from matchlake.intake import ledger
from matchlake.intake.files.finding import find
from matchlake.intake.files.sources import Source
from matchlake.intake.request import Request
from matchlake.lake.errors import DataRefused, FilesRefused, WriteForbidden, describe
from matchlake.pipeline.alerts import REFUSED_FILE, Condition
from matchlake.pipeline.notes import Notes, Refusal, fingerprint
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.steps import Steps

# The cause may lie outside the file, as a permission does.
RETRY_AFTER = timedelta(hours=6)
# What is left after so many ingests waits for the next run.
MAX_ATTEMPTS = 25
MAX_FILE_ALERTS = 10


@dataclass
class Landing:
    pipeline: Pipeline
    notes: Notes

    def due_batches(self) -> list[list[Source]]:
        """The new or changed files; then, apart from them, those that were set aside and get another try."""
        lake, game, feed = self.pipeline.lake, self.pipeline.game, self.pipeline.feed
        landed = find(feed.landing, game.records.kinds, lake, required=False)
        files = ledger.new_or_changed(lake, game.name, feed.dataset, landed)
        names = {file.name for file in files}
        self.notes.refused = {name: refusal for name, refusal in self.notes.refused.items() if name in names}
        fresh, retried = [], []
        for file in files:
            refusal = self.notes.refused.get(file.name)
            if not refusal or refusal.fingerprint != self._fingerprint(file):
                fresh.append(file)
            elif datetime.now(UTC) - refusal.tried_at >= RETRY_AFTER:
                retried.append(file)
        return [batch for batch in (fresh, retried) if batch]

    def ingest(self, steps: Steps) -> None:
        """Ingest all that can be. Then, if a file was refused that had not been before, raise."""
        known = {refusal.fingerprint for refusal in self.notes.refused.values()}
        batches = self.due_batches()
        for _ in range(MAX_ATTEMPTS):
            if batches:
                batches = self._try(batches[0], steps) + batches[1:]
        if batches:
            steps.note("ingest", "waiting", f"{sum(map(len, batches)):,} file(s) are left for the next run")
        if new := {name: refusal for name, refusal in self.notes.refused.items() if refusal.fingerprint not in known}:
            first, *others = [_why(name, refusal) for name, refusal in new.items()]
            count = f"{len(new):,} files are set aside; the first" if others else "a file is set aside"
            lines = others[:MAX_FILE_ALERTS]
            if len(others) > len(lines):
                lines.append(f"and {len(others) - len(lines):,} more")
            raise FilesRefused(f"{count}: {first}", "\n".join(f"  {line}" for line in lines))

    def conditions(self) -> list[Condition]:
        pipeline, refused = self.pipeline, list(self.notes.refused.items())
        conditions = []
        for name, refusal in refused[:MAX_FILE_ALERTS]:
            ingest = pipeline.command(pipeline.game.name, "ingest", name, "--dataset", pipeline.dataset)
            remedy = f"Mend or remove it, and the next run will notice. To try it now: {ingest}"
            conditions.append(
                Condition(REFUSED_FILE, f"A file is set aside: {_why(name, refusal)}.", remedy, subject=name)
            )
        if others := refused[MAX_FILE_ALERTS:]:
            event = f"{len(others):,} more file(s) are set aside. The first: {_why(*others[0])}."
            remedy = f"Mend or remove them. To list them: {pipeline.command('status', '--format', 'json')}"
            conditions.append(Condition(REFUSED_FILE, event, remedy))
        return conditions

    def _try(self, files: list[Source], steps: Steps) -> list[list[Source]]:
        """Ingest the files together. Gives the batches to try next, if they were refused."""
        lake, feed = self.pipeline.lake, self.pipeline.feed
        suite = self.pipeline.validity_suite
        request = Request(feed.dataset, files, suite, may_hold_nothing=True, names_refused_files=True)
        try:
            steps.run("ingest", partial(feed.ingest, lake, request))
        except WriteForbidden:  # No file is at fault.
            raise
        except DataRefused as error:
            return self._without_culprits(files, error)
        for file in files:
            self.notes.refused.pop(file.name, None)
        return []

    def _without_culprits(self, files: list[Source], error: DataRefused) -> list[list[Source]]:
        reasons = error.reasons if isinstance(error, FilesRefused) else {}
        if len(files) == 1:
            reasons = {files[0].name: describe(error)}
        if not reasons:  # The batch was refused as a whole, so the culprit is found by halving.
            return [files[: len(files) // 2], files[len(files) // 2 :]]
        for file in files:
            if file.name in reasons:
                self.notes.refused[file.name] = Refusal(reasons[file.name], self._fingerprint(file), datetime.now(UTC))
        others = [file for file in files if file.name not in reasons]
        return [others] if others else []

    def _fingerprint(self, file: Source) -> str:
        return fingerprint(file.name, file.size, file.modified, self.pipeline.feed, self.pipeline.validity_suite)


def _why(name: str, refusal: Refusal) -> str:
    return refusal.reason if name in refusal.reason else f"{name}: {refusal.reason}"
