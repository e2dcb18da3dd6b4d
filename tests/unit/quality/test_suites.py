import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.location import Location
from matchlake.quality import suites
from matchlake.quality.rules import FAILS, Rule

ROOT = Path(__file__).parents[3]


def test_record_rules_reject_the_rows_that_great_expectations_does(tmp_path):
    facts = {"x": np.array([np.nan, -1, 0, 1, 2, 3]), "read_error": np.full(6, None)}
    options = [{"min_value": 0, "max_value": 2, "strict_max": True}, {"value_set": [0, 1]}, {"value_set": [3]}, {}, {}]
    rules = [Rule(kind, kind, {"column": "x"} | given) for kind, given in zip(FAILS, options, strict=True)]
    suite = {"name": "s", "expectations": [{"type": rule.kind, "kwargs": rule.options} for rule in rules]}
    verdicts = suites.judge(pd.DataFrame(facts), suite, Location.of(tmp_path))
    assert [verdict.unexpected for verdict in verdicts] == [
        rule.failures(facts).nonzero()[0].tolist() for rule in rules
    ]
    assert "Data Docs" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize("mostly", [0, 0.2, 0.6, 0.61, 0.8, 0.83, 1])
def test_mostly_means_what_it_does_in_great_expectations(tmp_path, mostly):
    facts = {"x": np.array([np.nan, -1, 0, 1, 2, 3]), "read_error": np.full(6, None)}
    options = [{"min_value": 0, "max_value": 2}, {"value_set": [0, 1]}, {"value_set": [3]}, {}, {}]
    rules = [
        Rule(kind, kind, {"column": "x", "mostly": mostly} | given) for kind, given in zip(FAILS, options, strict=True)
    ]
    suite = {"name": "s", "expectations": [{"type": rule.kind, "kwargs": rule.options} for rule in rules]}
    held = [rule.holds(rule.failures(facts).sum(), rule.count_values(facts)) for rule in rules]
    assert held == [verdict.success for verdict in suites.judge(pd.DataFrame(facts), suite, Location.of(tmp_path))]


def test_an_expectation_that_raises_is_an_error_not_a_failure(tmp_path):
    suite = {
        "name": "s",
        "expectations": [{"type": "expect_column_values_to_be_between", "kwargs": {"column": "nope", "max_value": 1}}],
    }
    with pytest.raises(MatchlakeError, match="raised an error"):
        suites.judge(pd.DataFrame({"x": [1]}), suite, Location.of(tmp_path))


@pytest.mark.parametrize("file", sorted((ROOT / "expectations").glob("*.json")), ids=lambda file: file.stem)
def test_each_suite_loads_in_great_expectations_as_it_is(file):
    import great_expectations as gx

    suite = json.loads(file.read_text())
    assert len(gx.ExpectationSuite(**suite).expectations) == len(suite["expectations"])
