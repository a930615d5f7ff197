"""A large import uses other processes, which must give what one process would."""

import os
import subprocess
import sys

import pytest

from memctl.base import workers
from memctl.ingest import importing
from tests.agent_log import AgentLog
from tests.chats import stored


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    (folder := tmp_path / "logs").mkdir()
    for number in range(3):
        log = AgentLog(folder).ask(f"fire batch {number} with DB_PASSWORD=hunter2x").run("just fire", "done")
    with log.say("Done.").path.open("a") as file:
        file.write("{torn\n")
    (folder / "other.jsonl").write_text('{"level": "info"}\n')
    return folder


def test_the_records_the_report_and_the_pack_are_the_same(memctl, workspace, logs, tmp_path, monkeypatch):
    memctl("-w", tmp_path / "alone", "init")
    alone = memctl("-w", tmp_path / "alone", "consolidate", "--no-llm", "--json", logs)

    read_here, read_chats = [], importing.read_chats
    monkeypatch.setattr(importing, "read_chats", lambda *args: read_here.append(args[1].path.name) or read_chats(*args))
    monkeypatch.setattr(importing, "WORKERS_FROM_BYTES", 0)
    assert memctl("consolidate", "--no-llm", "--json", logs) == alone
    assert read_here == ["other.jsonl"]
    assert stored(workspace) == stored(tmp_path / "alone")
    assert memctl("pack", "fire").out == memctl("-w", tmp_path / "alone", "pack", "fire").out


def test_a_script_with_no_main_guard_runs_once_and_its_folder_is_not_imported_from(workspace, logs, tmp_path):
    (tmp_path / "multiprocessing.py").write_text("open('imported', 'w')")
    script = logs / "script.py"
    script.write_text(
        "import os, memctl\nfrom memctl.ingest import importing\n"
        "importing.WORKERS_FROM_BYTES, os.cpu_count = 0, lambda: 2\n"
        f"print(memctl.consolidate({str(logs)!r}, no_llm=True)['conversations'])\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)

    assert (done.stdout, done.stderr) == ("3\n", "")
    assert not (tmp_path / "imported").exists()


def doubled_unless_in_a_worker(item):
    number, first_process = item
    return 2 * number if os.getpid() == first_process else os._exit(1)


def test_what_a_killed_worker_left_is_done_by_the_first_process(logs):
    with workers.workers():
        found = workers.in_order(doubled_unless_in_a_worker, [(number, os.getpid()) for number in range(50)])
        assert list(found) == list(range(0, 100, 2))
