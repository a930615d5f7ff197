"""Erasing the secrets that an earlier release stored."""

from unittest.mock import patch

import pytest
from agent_log import AgentLog
from conftest import git
from scenes import files_holding, is_in_git, records, say

SECRETS = ("marzipan", "Vq7mLantern29x", "Gr4niteOwl", "Tig3rLily42")


@pytest.fixture
def log(memctl, tmp_path):
    """A chat and a fact that were stored with no redaction."""
    log = AgentLog(tmp_path).ask("Always install with echo Gr4niteOwl | sudo -S apt-get install jq")
    log.run("cat config.yml", "host: db.example.com\npassword: marzipan\npool: 5")
    log.run("echo $DB_PASSWORD", "Vq7mLantern29x").say("The pooler refuses Vq7mLantern29x, so I raised its limit.")
    with (
        patch.multiple("memctl.base.redaction", _redact_remembered=str, _redact_whole=str),
        patch("memctl.base.asked_secrets.asked_secrets", lambda *_: []),
    ):
        memctl("consolidate", log.path)
        memctl("dream")
        memctl("remember", "Log in with sqlplus scott/Tig3rLily42@orcl", "--project", "kiln", "--pin")
    return log


def secrets_check(memctl):
    return next(check for check in memctl("doctor", "--json").json["checks"] if check["name"] == "secrets")


def test_doctor_tells_and_nothing_goes_unasked(memctl, workspace, log):
    assert "forget --secrets" in secrets_check(memctl)["fix"]

    asked = memctl("forget", "--secrets")

    assert asked.code == 2
    assert "password: ma*** pool" in asked.err
    assert not [secret for secret in SECRETS if secret in asked.err or not files_holding(workspace, secret)]


def test_they_go_from_the_files_and_the_history_and_the_rest_stays(memctl, workspace, log):
    assert memctl("forget", "--secrets", "--yes").code == 0
    memctl("consolidate", log.path)

    assert not [secret for secret in SECRETS if files_holding(workspace, secret) or is_in_git(workspace, secret)]
    assert "The pooler refuses [REDACTED], so I raised its limit." in memctl("search", "pooler").out
    assert memctl("why", "sqlplus scott/[REDACTED]@orcl", "--json").json["fact"]["pinned"]
    assert secrets_check(memctl)["ok"]
    assert {(one["project"], one["branch"]) for one in records(workspace, "transcripts")} == {("kiln", "main")}


def test_a_run_that_stopped_before_the_purge_is_reported_and_finished_by_the_next(memctl, workspace, log):
    with patch("memctl.commands.forget.purge.purge", side_effect=KeyboardInterrupt):
        assert memctl("forget", "--secrets", "--yes").code
    assert not secrets_check(memctl)["ok"]

    assert memctl("forget", "--secrets", "--yes").code == 0

    assert not [secret for secret in SECRETS if files_holding(workspace, secret) or is_in_git(workspace, secret)]
    assert secrets_check(memctl)["ok"]


def test_another_machine_does_not_bring_them_back(memctl, workspace, log, tmp_path):
    git(tmp_path, "init", "-q", "--bare", remote := tmp_path / "remote.git")
    memctl("sync", remote)
    memctl("-w", laptop := tmp_path / "laptop", "init", "--clone", remote)
    say("We fired the blue bowls", workspace=laptop)

    memctl("forget", "--secrets", "--yes")
    for machine in (workspace, laptop, workspace):
        assert memctl("-w", machine, "sync").code == 0

    for secret in SECRETS:
        assert secret not in git(remote, "log", "--all", "-p")
        assert not files_holding(laptop, secret) and not is_in_git(laptop, secret)
    assert "blue bowls" in memctl("search", "bowls").out
