"""Logs that a second process parses must give what one process would."""

import pytest

from memctl.formats.chat import Source
from memctl.ingest import importing, read_ahead
from tests.agent_log import AgentLog
from tests.chats import stored


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(read_ahead.os, "cpu_count", lambda: 2)
    (folder := tmp_path / "logs").mkdir()
    for number in range(3):
        log = (
            AgentLog(folder).ask(f"fire batch {number} with DB_PASSWORD=hunter2x").run("just fire", "done").say("Done.")
        )
    with log.path.open("a") as file:
        file.write("{torn\n")
    (folder / "other.jsonl").write_text('{"level": "info"}\n')
    return folder


def test_the_records_and_the_report_are_the_same(memctl, workspace, logs, tmp_path, monkeypatch):
    memctl("-w", tmp_path / "alone", "init")
    alone = memctl("-w", tmp_path / "alone", "consolidate", "--no-llm", "--json", logs)

    read_here, read_chats = [], importing.read_chats
    monkeypatch.setattr(importing, "read_chats", lambda *args: read_here.append(args[1].path.name) or read_chats(*args))
    monkeypatch.setattr(read_ahead, "LEAST_BYTES", 0)
    assert memctl("consolidate", "--no-llm", "--json", logs) == alone
    assert stored(workspace) == stored(tmp_path / "alone")
    assert read_here == ["other.jsonl"]


def test_a_file_that_has_changed_since_is_not_taken(logs, monkeypatch):
    monkeypatch.setattr(read_ahead, "LEAST_BYTES", 0)
    first, second = sorted(set(logs.iterdir()) - {logs / "other.jsonl"})[:2]
    monkeypatch.setattr(read_ahead, "fingerprint", lambda path, real=read_ahead.fingerprint: real(str(second)))
    with read_ahead.read_ahead([Source(path.name, path) for path in (first, second)], None) as ahead:
        assert ahead.take(str(first)) is None
        assert ahead.take(str(second)).chats
