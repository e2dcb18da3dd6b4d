"""Great Expectations suites: loading one, judging a small frame by it, and keeping the results."""

import contextlib
import json
import os
import tempfile
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location
from matchlake.lake.preloading import importing
from matchlake.lake.tables.schema import Table

if TYPE_CHECKING:
    import pandas as pd

    from matchlake.lake.lake import Lake

CHECKS = Table("ops.checks")
Suite = dict[str, Any]
CRITICAL = "critical"
SEVERITIES = (CRITICAL, "warning", "info")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


@dataclass(frozen=True)
class Verdict:
    """How one expectation fared."""

    expectation: str
    expectation_type: str
    column: str | None
    severity: str
    success: bool
    # The frame's rows that broke the expectation. It may hold all the same, by its `mostly`.
    unexpected: list[int]

    @property
    def blocks(self) -> bool:
        return not self.success and self.severity == CRITICAL


def preloading(lake: "Lake") -> contextlib.AbstractContextManager[None]:
    """For the Spark work that comes before `judge`: Great Expectations takes seconds to import."""
    return importing(lake, "great_expectations")


def load(name: str, own: str | None = None) -> Suite:
    """The user's own suite if she gave one, else the built-in one of that name."""
    content = (
        Location.of_file(own).read() if own else (files("matchlake") / "expectations" / f"{name}.json").read_bytes()
    )
    try:
        suite = json.loads(content)
        if all(expectation["type"] and expectation["kwargs"] is not None for expectation in suite["expectations"]):
            return {"name": name} | suite
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{own} is not a Great Expectations suite ({error!r}); start from {name}.json") from error
    raise UsageError(f"{own} has an expectation without a type; start from {name}.json")


def without(suite: Suite, column: str) -> Suite:
    """The suite, less its expectations on this column."""
    return suite | {"expectations": [rule for rule in suite["expectations"] if rule["kwargs"].get("column") != column]}


def title(expectation: dict[str, Any]) -> str:
    kwargs = expectation["kwargs"]
    return expectation.get("description") or f"{expectation['type']}: {kwargs.get('column', kwargs.get('column_A'))}"


def severity(expectation: dict[str, Any]) -> str:
    level = str(expectation.get("severity") or expectation["kwargs"].get("severity") or CRITICAL).lower()
    if level not in SEVERITIES:
        raise UsageError(f"{title(expectation)!r} has the severity {level!r}; use one of {', '.join(SEVERITIES)}")
    return level


def judge(frame: "pd.DataFrame", suite: Suite, docs: Location) -> list[Verdict]:
    """Validate the frame, and build Data Docs for the result. Verdicts are in the suite's order."""
    import great_expectations as gx

    with tempfile.TemporaryDirectory() as site:
        context = _context(site)
        numbered = [
            {key: value for key, value in expectation.items() if key != "id"} | {"meta": {"number": number}}
            for number, expectation in enumerate(suite["expectations"])
        ]
        try:
            gx_suite = context.suites.add(gx.ExpectationSuite(name=suite["name"], expectations=numbered))  # type: ignore[arg-type]
        except Exception as error:
            raise UsageError(f"suite {suite['name']} is not valid: {' '.join(str(error).split())[:300]}") from error
        batch = context.data_sources.add_pandas("matchlake").add_dataframe_asset(suite["name"])
        definition = gx.ValidationDefinition(
            name=suite["name"], data=batch.add_batch_definition_whole_dataframe("all"), suite=gx_suite
        )
        outcome = context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": frame.reset_index(drop=True)}, result_format="COMPLETE"
        )
        context.build_data_docs()
        _upload(Path(site), docs)
    results = {result.expectation_config.meta["number"]: result for result in outcome.results}
    return [_verdict(suite["expectations"][number], results[number]) for number in sorted(results)]


def docs_folder(lake: "Lake", game: str, dataset: str, check: str) -> Location:
    return lake.root / "data_docs" / game / quote(dataset, safe="").replace(".", "%2E")[:200] / check


def record(lake: "Lake", verdicts: list[Verdict], counts: list[int], **context: Any) -> None:
    """Store the verdicts in `ops.checks`, each with its count of unexpected rows."""
    rows = [
        asdict(verdict) | context | {"run_id": lake.run.id, "unexpected_count": count}
        for verdict, count in zip(verdicts, counts, strict=True)
    ]
    lake.writer(CHECKS).append(rows)


def _context(site: str) -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
        data_docs_sites={
            "site": {
                "class_name": "SiteBuilder",
                "show_how_to_buttons": False,
                "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": site},
                "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
            }
        },
    )
    return gx.get_context(project_config=config, mode="ephemeral")


def _upload(site: Path, docs: Location) -> None:
    """The site shows the latest result; its fonts and styles are copied once."""
    is_new = not (docs / "index.html").exists()
    with contextlib.suppress(FileNotFoundError):
        (docs / "validations").delete()
    for file in sorted(site.rglob("*"), key=lambda file: file.name == "index.html"):
        name = file.relative_to(site).as_posix()
        if file.is_file() and (is_new or not name.startswith("static/")):
            (docs / name).write(file.read_bytes())


def _verdict(expectation: dict[str, Any], result: Any) -> Verdict:
    # An error inside a metric also comes back as a failure, at the top level or under the metric's name.
    info = result.exception_info or {}
    for report in [info, *info.values()]:
        report = report.to_json_dict() if hasattr(report, "to_json_dict") else report
        if isinstance(report, dict) and report.get("raised_exception"):
            raise MatchlakeError(f"expectation {title(expectation)!r} raised an error: {report['exception_message']}")
    unexpected = result.result.get("unexpected_index_list") or []
    column = expectation["kwargs"].get("column")
    return Verdict(title(expectation), expectation["type"], column, severity(expectation), result.success, unexpected)
