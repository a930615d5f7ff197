import json
import os
import time
import zipfile
from itertools import product
from pathlib import Path

import chats
import pytest
from chats import ANSWERED, ASKED, AT, SAMPLES, claude, jsonl, said, stored, texts, write
from conftest import git
from fake_model import status

from memctl.base.errors import MemctlError
from memctl.ingest import batches
from memctl.ingest.importing import import_chats
from memctl.store import Store
from memctl.workspace.settings import load_user_config, save_user_config


@pytest.fixture
def consolidate(memctl):
    def run(*args, code=0, stdin=""):
        result = memctl("consolidate", "--json", *args, stdin=stdin)
        assert result.code == code, result.err
        return result.json

    return run


def conversations(workspace):
    grouped = {}
    for message in stored(workspace):
        grouped.setdefault(message["conversation"], []).append(message["text"])
    return sorted(grouped.values())


def test_a_message_keeps_its_time_speaker_project_and_origin(memctl, workspace, home):
    log = write(home / "chat.jsonl", said(ASKED, name="Ana", timestamp="2026-03-04T10:05:00+01:00", cwd="/srv/pottery"))

    result = memctl("consolidate", log)

    assert result.out.startswith("Stored 1 message in 1 conversation, from 1 file (messages).")
    assert stored(workspace) == [
        {
            # These two are part of the workspace format: a change would import everything again.
            "id": "m2af252cf0762e13c8150",
            "conversation": "t59d9aa28464bd9c40718",
            "at": "2026-03-04T10:05:00+01:00",
            "role": "user",
            "text": ASKED,
            "source": "~/chat.jsonl",
            "name": "Ana",
            "project": "pottery",
            "repository": "folder:1d0c434c1ff451fb3743",
        }
    ]
    assert git(workspace, "status", "--porcelain") == ""


def test_running_again_or_on_copies_adds_nothing(consolidate, memctl, workspace):
    for folder in ("logs", "copies"):
        for format, content in SAMPLES.items():
            write(f"{folder}/{format}.txt", content)
    first = consolidate("logs")
    head = git(workspace, "rev-parse", "HEAD")

    assert first["formats"] == dict.fromkeys(SAMPLES, 1)
    assert consolidate("logs")["unchanged_files"] == len(SAMPLES)
    assert consolidate("copies")["files"] == len(SAMPLES)
    assert memctl("consolidate", "logs").out == ""
    assert git(workspace, "rev-parse", "HEAD") == head


def test_a_growing_file_adds_only_what_is_new_and_a_second_ok_is_new(consolidate, workspace):
    whole = jsonl(*said("ok", "Sure?", "ok", "Done."))
    assert consolidate(write("chat.jsonl", whole[:-60]))["messages"] == 2
    assert consolidate(write("chat.jsonl", whole))["messages"] == 2
    assert conversations(workspace) == [["ok", "Sure?", "ok", "Done."]]


def test_a_turn_of_text_that_grows_does_not_start_a_second_conversation(consolidate, workspace):
    consolidate(write("chat.txt", "User: hi\nAssistant: One.\n"))
    consolidate(write("chat.txt", "User: hi\nAssistant: One.\nTwo.\nUser: bye"))
    assert conversations(workspace) == [["hi", "One.", "One.\nTwo.", "bye"]]


def test_two_chats_that_open_alike_and_then_differ_are_two(consolidate, workspace):
    talks = [["hi", "Hello.", text] for text in ("clay", "glaze", "kiln")]
    consolidate(write("all.jsonl", [said(*talk) for talk in talks]))
    for talk in reversed(talks):
        talk.append("Yes.")
        assert consolidate("-", stdin=jsonl(*said(*talk)))["messages"] == 1
    assert conversations(workspace) == talks


def test_what_was_forgotten_is_not_imported_again(consolidate, memctl, workspace):
    talks = jsonl(said("hi", "clay"), said("hi", "glaze"))
    consolidate("-", stdin=talks)
    [clay] = [message["id"] for message in stored(workspace) if message["text"] == "clay"]
    assert memctl("forget", clay, "--yes").code == 0

    assert consolidate("-", stdin=talks)["messages"] == 0
    assert sorted(texts(workspace)) == ["glaze", "hi", "hi"]


def test_a_forked_or_re_exported_session_adds_only_its_own_messages(consolidate, workspace):
    parent = [chats.codex_header("old"), chats.codex("user", "ok"), chats.codex("assistant", "a")]
    write("logs/1.jsonl", parent)
    write("logs/2.jsonl", [chats.codex_header("new", forked_from_id="old"), *parent, chats.codex("user", "ok")])
    write("logs/3.jsonl", [claude(1, "user", "b")])
    write("logs/4.jsonl", [claude(n, "user", text, sessionId="fork") for n, text in ((1, "b"), (2, "c"))])
    consolidate("logs")
    assert conversations(workspace) == [["b"], ["c"], ["ok"], ["ok", "a"]]


def test_nanobot_saying_ok_again_after_new_is_new(consolidate, workspace):
    for day in ("04", "05"):
        consolidate(write("s.jsonl", [chats.NANOBOT_HEADER, *said("ok", timestamp=f"2026-03-{day}T10:00:00")]))
    assert texts(workspace) == ["ok", "ok"]


def test_editing_a_note_adds_only_what_changed(consolidate, workspace):
    note = write("note.md", "One.\n\nTwo.\n")
    os.utime(note, (chats.EPOCH, chats.EPOCH))
    consolidate(note)
    [first, _] = stored(workspace)

    assert first["undated"] and first["at"].startswith("2026-03-0")
    assert consolidate(write(note, "Zero.\n\nOne.\n\nTwo.\n"))["messages"] == 1


def test_one_paragraph_under_two_titles_or_dates_is_two_messages(consolidate, workspace):
    notes = {f"{name}.md": f"# {name}\n\nA friend.\n\n## Food\n\nLikes figs.\n\nNo shellfish." for name in ("Al", "Bo")}
    notes |= dict.fromkeys(("2026-03-01.md", "2026-09-01.md"), "No shellfish.")
    consolidate(*(write(name, text) for name, text in notes.items()))

    assert texts(workspace).count("No shellfish.") == 4
    assert consolidate(write("moved.md", "# Cy\n\nNew.\n\n" + notes["Al.md"]))["messages"] == 1


def test_times_in_the_future_are_stored_with_one_warning(memctl):
    files = [write(f"{n}.jsonl", said(f"Chat {n}", timestamp="2062-01-01T10:00:00Z")) for n in range(2)]
    result = memctl("consolidate", *files)
    assert (
        result.code == 0 and result.err.count("a message dated 2062-01-01") == 1 and "Stored 2 messages" in result.out
    )


def test_a_text_file_given_as_json_gets_one_error(memctl):
    result = memctl("consolidate", write("chat.txt", "User: Hi\nAssistant: Hello\n"), "--from", "chatgpt")
    assert result.code == 1 and "holds no JSON, so it is not a chatgpt file" in result.err and "Mend" not in result.err


def test_times_without_a_zone_are_local_and_the_zone_changes_no_id(consolidate, workspace, monkeypatch):
    chat = jsonl(*said(ASKED, timestamp="2026-03-04 10:05"))
    try:
        for zone in ("JST-9", "PST8"):
            monkeypatch.setenv("TZ", zone)
            time.tzset()
            consolidate("-", stdin=chat)
    finally:
        monkeypatch.undo()
        time.tzset()
    assert [message["at"] for message in stored(workspace)] == ["2026-03-04T10:05:00+09:00"]


def test_a_secret_reaches_no_file_and_no_commit(consolidate, workspace):
    key = "ghp_" + "a1" * 18
    content = [*chats.text_blocks(f"Use {key} <private>or a1a1a1</private>"), {"type": "image", "caption": key}]
    consolidate(write(f"{key}.jsonl", said(content, name=key, project=key)))

    assert texts(workspace) == ["Use [REDACTED]"]
    assert "a1a1a1" not in git(workspace, "log", "-p")
    assert [file for file in workspace.rglob("*") if file.is_file() and b"a1a1a1" in file.read_bytes()] == []


def test_a_model_sees_no_secret_and_its_failure_loses_no_message(consolidate, workspace, model):
    model.fail(status(500))
    consolidate(write("chat.jsonl", said("Our kiln's password is hunter2, remember that.", ANSWERED)), code=3)

    assert "password is [REDACTED]" in str(model.requests) and "hunter2" not in str(model.requests)
    assert len(texts(workspace)) == 2


def test_a_megabyte_of_one_character_is_stored_whole(consolidate, workspace):
    consolidate(write("chat.jsonl", said("a" * 2**20, "<|endoftext|>x" + " " * 2**20 + "x")))
    assert [len(text) for text in texts(workspace)] == [2**20, 2**20 + 2]


def test_a_dry_run_stores_nothing_and_hides_nothing(consolidate, workspace):
    chat = write("chat.jsonl", said(ASKED))
    assert consolidate(chat, "--dry-run")["messages"] == 1
    assert stored(workspace) == []
    assert consolidate(chat)["messages"] == 1


def test_since_leaves_earlier_messages_for_a_later_run(consolidate, workspace):
    chat = write("chat.jsonl", [*said("old", timestamp="2026-03-03"), *said("new", timestamp=AT)])
    consolidate(chat, "--since", "2026-03-04")
    assert texts(workspace) == ["new"]
    consolidate(chat)
    assert conversations(workspace) == [["new", "old"]]


def test_files_are_read_again_once_git_has_dropped_their_messages(consolidate, workspace):
    start = git(workspace, "rev-parse", "HEAD")
    consolidate(write("chat.jsonl", said(ASKED)))
    git(workspace, "reset", "--hard", start)
    assert consolidate("chat.jsonl")["messages"] == 1


def test_a_large_import_is_a_series_of_changes_and_resumes(consolidate, memctl, workspace, monkeypatch):
    real, sizes = batches.apply, []

    def interrupted_once(store, update):
        sizes.append(len(update.messages))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return real(store, update)

    monkeypatch.setattr(batches, "MESSAGES_PER_CHANGE", 4)
    monkeypatch.setattr(batches, "apply", interrupted_once)
    for name in "abc":
        write(f"logs/{name}.jsonl", said(*(name + digit for digit in "123")))

    assert memctl("consolidate", "logs").code == 130
    assert consolidate("logs")["messages"] == 6
    assert (len(texts(workspace)), max(sizes)) == (9, 3)


def test_a_bad_file_or_line_is_named_every_time_and_the_rest_goes_in(memctl, workspace):
    torn = write("torn.jsonl", jsonl(*said(ASKED)) + '{"role": "us\n' + jsonl(*said(ANSWERED)))
    for _ in range(2):
        result = memctl("consolidate", "missing.json", torn)
        assert result.code == 3
        assert "missing.json: No such file" in result.err and "torn.jsonl, line 2" in result.err
    assert texts(workspace) == [ASKED, ANSWERED]


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["missing.json"], 1, "No such file"),
        (["other.json"], 1, "holds no messages in a format"),
        (["broken.json"], 1, "line 1: not valid JSON"),
        (["broken.zip"], 1, "not a zip file"),
        (["other.json", "--from", "slack"], 2, "Use one of"),
        (["other.json", "--since", "1/2/2026"], 2, "YYYY-MM-DD"),
        (["other.json", "--from", "chatgpt"], 0, "holds no messages (read as chatgpt)"),
    ],
)
def test_reading_nothing_is_never_silent(memctl, args, code, cause):
    for name, content in {"other.json": '{"a": 1}', "broken.json": '[{"role": oops}]', "broken.zip": "x"}.items():
        write(name, content)
    result = memctl("consolidate", *args)
    assert (result.code, cause in result.err) == (code, True), result.err


def test_from_overrides_the_content(consolidate, workspace):
    consolidate(write("users.csv", "User: ana\nAssistant: none"), "--from", "notes")
    assert texts(workspace) == ["User: ana\nAssistant: none"]


def test_a_folder_gives_its_transcripts_and_notes_and_never_the_workspaces_own_files(consolidate, workspace):
    write("logs/chat.jsonl", [claude(1, "user", "chat"), {"type": "new-this-month"}])
    write("logs/ideas.md", "note")
    for name in ("README.md", "app.py", "tsconfig.json", "s/tool-results/page.txt", ".claude/memory/a.md"):
        write(f"logs/{name}", "{ noise")
    write(workspace / "memory" / "MEMORY.md", "- noise\n")

    report = consolidate(".")

    assert sorted(texts(workspace)) == ["chat", "note"]
    assert (report["files"], report["other_files"], report["skipped_records"]) == (2, 4, 1)
    assert consolidate(".", workspace / "memory")["messages"] == 0


def test_an_export_is_read_from_its_zip(consolidate, workspace):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations-000.json", SAMPLES["chatgpt"])
        archive.writestr("user.json", json.dumps(said("ana@example.com")))
    assert consolidate("export.zip")["formats"] == {"chatgpt": 1}
    assert [message["text"] for message in stored(workspace) if message["role"] != "tool"] == [ASKED, ANSWERED]


def test_a_zip_with_any_one_byte_damaged_gives_messages_or_a_clear_error(workspace):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("é/conversations.json", json.dumps(said("hi")))
    whole, outcomes = Path("export.zip").read_bytes(), set()
    with Store.open(workspace, dry_run=True) as store:
        for place, byte in product(range(len(whole)), (b"\x0e", b"\xff")):
            Path("export.zip").write_bytes(whole[:place] + byte + whole[place + 1 :])
            try:
                outcomes.add(import_chats(store, ["export.zip"])["messages"])
            except MemctlError as error:
                outcomes.add("export.zip" in str(error) and "refused")
    assert outcomes == {1, "refused"}


def test_a_zip_that_would_unpack_past_the_limit_is_refused(memctl):
    with zipfile.ZipFile("bomb.zip", "w") as archive:
        archive.writestr("conversations.json", "[]")
        archive.getinfo("conversations.json").file_size = 2**31
    result = memctl("consolidate", "bomb.zip")
    assert result.code == 1 and "would unpack to 2,048 MB" in result.err


def test_with_no_path_it_reads_the_inbox_and_the_sources_and_nothing_else(consolidate, workspace, home):
    dropped = write(workspace / "inbox" / "a.jsonl", said("dropped"))
    (workspace / "inbox" / "link.md").symlink_to(write(home / "diary.md", "private"))
    write(home / "chats" / "b.jsonl", said("configured"))
    write(home / ".claude" / "projects" / "p" / "c.jsonl", [claude(1, "user", "unasked")])
    save_user_config(sources=["~/chats"])

    [problem] = consolidate(code=3)["problems"]

    assert "link.md is a link that leads out of inbox/" in problem
    assert sorted(texts(workspace)) == ["configured", "dropped"]
    assert dropped.exists()


def test_an_excluded_folder_or_project_stays_out_until_the_exclusion_is_lifted(consolidate, workspace, home):
    client = home / "clients" / "acme"
    write("logs/a.jsonl", [claude(1, "user", "a"), claude(2, "user", "a", cwd=str(client / "src"))])
    write("logs/b.jsonl", [claude(3, "user", "b", cwd="C:\\code\\Secret")])
    write("logs/c.jsonl", [claude(4, "user", "allowed", cwd=f"{client}-fan-site")])
    write("logs/g/chats/d.jsonl", [chats.GEMINI_HEADER, chats.gemini(5, "user", "d")])
    write("logs/g/.project_root", str(client))
    write(client / "notes.md", "e")
    save_user_config(exclude_folders=["~/clients/acme/"], exclude_projects=["secret"])

    consolidate("logs", home / "clients")
    assert texts(workspace) == ["allowed"]
    save_user_config(exclude_folders=None, exclude_projects=None)
    assert consolidate("logs", home / "clients")["messages"] == 5


def test_the_project_is_the_repository_even_from_a_subfolder_or_a_worktree(consolidate, workspace, home):
    (home / "shop" / ".git").mkdir(parents=True)
    write(home / "hotfix" / ".git", f"gitdir: {home}/shop/.git/worktrees/hotfix\n")
    for number, folder in enumerate([home / "shop" / "src", home / "hotfix", home]):
        write(f"logs/{number}.jsonl", [claude(number, "user", str(number), cwd=str(folder))])
    consolidate("logs")
    assert {message["text"]: message.get("project") for message in stored(workspace)} == {
        "0": "shop",
        "1": "shop",
        "2": None,
    }


def test_discover_lists_logs_and_adds_them_only_when_told_to(consolidate, workspace, home):
    write(home / ".claude" / "projects" / "p" / "s.jsonl", [claude(1, "user", "four" * 100)])
    write(home / ".claude" / "projects" / "p" / "memory" / "notes.md", "written by the agent")

    [found] = consolidate("--discover")["found"]
    assert (found["agent"], found["files"], found["messages"], found["tokens"]) == ("Claude Code", 1, 1, 100)
    assert load_user_config().sources == []

    assert consolidate("--discover", "--yes")["added"] == load_user_config().sources == ["~/.claude/projects"]
    assert len(stored(workspace)) == 1
    assert consolidate()["messages"] == 0


def test_a_chat_that_was_stored_as_a_note_is_neither_doubled_nor_brought_back(consolidate, memctl, workspace):
    turns = ["Where is the zanzibar glaze?", "It is on the top shelf.", "And the cones?", "They are in the drawer."]
    labels = ["=== USER ===", "=== ASSISTANT ==="] * 2
    chat = write("chat.md", "\n\n".join(f"{label}\n{text}" for label, text in zip(labels, turns, strict=True)))
    memctl("consolidate", "--from", "notes", chat)  # As the first release read it.
    assert memctl("forget", "zanzibar", "--yes").code == 0

    consolidate(chat)

    assert [hit["text"] for hit in memctl("search", "drawer", "--json").json] == ["They are in the drawer."]
    assert "zanzibar" not in str(stored(workspace))
