import base64
import json
import logging
import os
import random

import pytest
from lakes import files_with, rows
from pipelines import NOTIFY, open_alerts, runner
from webhook_server import TOKEN

from matchlake import api
from matchlake.command.commands import job_of
from matchlake.command.launch import execute
from matchlake.lake.errors import UsageError
from matchlake.lake.runs import writing
from matchlake.pipeline import alerts
from matchlake.pipeline.alerts import Condition
from matchlake.pipeline.delivery import Destination, Outbox

SHIFT = Condition("shift", "<b>Ice & 'Fire'</b> took off\x1b[2J", "Retrain.", "critical")


@pytest.fixture
def lake(tmp_path):
    return api.Lake(tmp_path / "lake")


def hold(lake, *conditions, dataset="live", judged=alerts.KINDS):
    with writing(lake, "run"):
        alerts.update(lake, "dota", dataset, conditions, dict.fromkeys(judged, "It is over."))


def deliver(lake):
    return Outbox(lake.notes, Destination(1, "${HOOK}")).deliver(lambda: alerts.of_pipeline(lake, "dota", "live"))


def test_an_alert_opens_once_and_only_its_own_pipeline_and_kind_close_it(lake):
    hold(lake, SHIFT)
    (opened,) = rows(lake, "ops.alerts")
    version = lake.version(alerts.ALERTS)
    hold(lake, SHIFT)
    hold(lake, dataset="other")
    hold(lake, judged=["quiet_feed"])
    assert lake.version(alerts.ALERTS) == version
    hold(lake, Condition("shift", "More took off", "Retrain.", "critical"))
    assert rows(lake, "ops.alerts") == [opened | {"message": "More took off\nRetrain."}]
    hold(lake)
    hold(lake, SHIFT)
    assert sorted(row["closed_at"] is None for row in rows(lake, "ops.alerts")) == [False, True]


def test_status_prints_the_open_alerts_worst_first(lake, capsys):
    def status(*arguments):
        return execute(job_of("status"), ["--lake", str(lake.root), *arguments]), capsys.readouterr().out

    assert status()[0] == 2
    hold(lake, Condition("quiet_feed", "Nothing came.", "Look."), SHIFT)
    code, text = status()
    assert code == 3
    assert text.index("<b>Ice & 'Fire'</b>") < text.index("Nothing came.")
    assert "\x1b" not in text
    assert [alert["kind"] for alert in json.loads(status("--format", "json")[1])["alerts"]] == ["shift", "quiet_feed"]
    hold(lake)
    code, text = status()
    assert (code, text.splitlines()[0]) == (0, "No alert is open.")


def test_whatever_the_outages_each_opening_and_closing_is_sent_once_and_in_order(lake, webhook):
    rng = random.Random(1)
    hold(lake)
    deliver(lake)
    for _ in range(12):
        hold(lake, *rng.choice([[], [SHIFT]]))
        webhook.is_down = rng.random() < 0.5
        deliver(lake)
    hold(lake)
    webhook.is_down = False
    assert deliver(lake)[1] is None
    assert deliver(lake) == (0, None)
    count = len(rows(lake, "ops.alerts"))
    assert count > 1
    assert webhook.titles == ["Opened: dota live: shift", "Closed: dota live: shift"] * count
    assert webhook.messages[0]["message"].startswith("<b>Ice & 'Fire'</b>")
    assert webhook.messages[1]["message"].startswith("It is over.\nIt was: <b>Ice")


def test_a_failed_delivery_is_tried_again_and_shows_no_secret(lake, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    hold(lake, SHIFT)
    webhook.is_down = True
    sent, problem = deliver(lake)
    assert (sent, problem) == (0, "1 message(s) are left for the next run; `apprise -v -b test URL` says why")
    webhook.is_down = False
    assert deliver(lake) == (1, None)
    assert TOKEN not in caplog.text
    assert not files_with(lake, TOKEN)


def test_a_new_destination_hears_only_of_what_is_open(lake, webhook):
    hold(lake, Condition("quiet_feed", "Nothing came.", "Look."))
    hold(lake, SHIFT)
    deliver(lake)
    assert webhook.titles == ["Opened: dota live: shift"]


@pytest.mark.parametrize(
    ("setting", "message"), [(f"pigeon://{TOKEN}", "not one Apprise URL"), ("${NO_SUCH}", "NO_SUCH, which is not set")]
)
def test_a_wrong_destination_is_refused_without_being_shown(setting, message, caplog):
    with pytest.raises(UsageError, match=message) as refusal:
        Destination(1, setting)
    assert TOKEN not in str(refusal.value) + caplog.text


@pytest.mark.parametrize("password", ["a@b12345", "a#b/c?d", "%41 &=:"])
def test_a_password_arrives_as_it_is(password, lake, webhook, monkeypatch):
    monkeypatch.setenv("PASSWORD", password)
    hold(lake, SHIFT)
    destination = Destination(1, os.environ["HOOK"].replace("://", "://bot:${PASSWORD}@"))
    assert Outbox(lake.notes, destination).deliver(lambda: alerts.of_pipeline(lake, "dota", "live")) == (1, None)
    assert base64.b64decode(webhook.authorization.split()[1]).decode() == f"bot:{password}"


def test_status_shows_what_is_undelivered_and_a_dropped_pipeline_leaves_it(lake, tmp_path, webhook):
    run = runner(lake, tmp_path, '[dota]\ndataset = "pro"\nlanding = ["in"]\nquiet_hours = 1e-9' + NOTIFY)
    webhook.is_down = True
    assert run() == ["notify waiting"]
    assert run(dry_run=True)[0] == "notify planned"
    assert "1 message(s) are left" in api.run(lake, "status").text
    webhook.is_down = False
    assert run() == ["notify done"]
    assert "are left" not in api.run(lake, "status").text

    assert list(open_alerts(lake)) == ["quiet_feed"]
    api.run(lake, "pipelines drop", dataset="pro")
    assert api.run(lake, "status").details == {"alerts": [], "pipelines": []}
    with pytest.raises(UsageError, match="no pipeline has"):
        api.run(lake, "pipelines drop", dataset="pro")


def test_a_missing_secret_raises_an_alert_and_stops_nothing_else(lake, tmp_path, webhook):
    run = runner(lake, tmp_path, '[dota]\ndataset = "pro"\n[alerts]\nnotify = ["${NO_SUCH}", "${HOOK}"]')
    assert run(dry_run=True) == ["notify waiting"]
    with pytest.raises(UsageError, match="NO_SUCH") as failure:
        run()
    assert failure.value.findings.count("NO_SUCH") == 1
    assert webhook.titles == ["Opened: dota pro: failed job"]
