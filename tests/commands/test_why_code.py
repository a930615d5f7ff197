"""From a commit, a line or a file to the chat that made it."""

import shutil
from datetime import timedelta

import pytest
from agent_log import AgentLog
from conftest import git, run_memctl

from memctl import MemctlError, Memory
from memctl.repository import UserRepository


@pytest.fixture
def shop(tmp_path, monkeypatch, workspace):
    top = tmp_path / "shop"
    git(tmp_path, "init", "-q", "-b", "main", top)
    (top / "README.md").write_text("Shop\n")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Start", "--date=2020-01-01T12:00")
    monkeypatch.chdir(top)
    return top


def chat_in(top, days_ago=1, branch="main"):
    log = AgentLog(top.parent, days_ago=days_ago, branch=branch)
    log.cwd = str(top)
    return log


def commit(top, subject, at, *files, author="Test <test@example.com>"):
    for name in files:
        with (top / name).open("a") as file:
            print(subject, file=file)
    git(top, "add", "-A")
    git(top, "commit", "-qm", subject, f"--date={at.isoformat()}", f"--author={author}")
    return git(top, "rev-parse", "HEAD")


def stored(*logs):
    assert run_memctl("consolidate", "--no-llm", *(log.path for log in logs)).code == 0


def makers(wanted):
    return [(chat["session"], chat["certainty"]) for chat in run_memctl("why", wanted, "--json").json["code"]["chats"]]


def test_a_commit_that_the_user_typed_leads_to_the_request_the_correction_and_the_conclusion(memctl, shop):
    log = chat_in(shop).ask("round the tax of each refund").say("Shall I use floats?")
    log.ask("no, use decimals for money").edit("tax.py").say("It rounds half to even, with Decimal.")
    hash = commit(shop, "Round tax", log.now + timedelta(hours=2), "tax.py")
    stored(log, chat_in(shop).ask("write the install notes please").edit("README.md").say("Done."))
    for wanted in (hash[:8], "HEAD", "tax.py:1", "tax.py", shop / "tax.py"):
        shown = memctl("why", wanted).out
        assert "Asked: round the tax" in shown and "Corrected: no, use decimals" in shown
        assert "Concluded: It rounds half to even" in shown and f"claude --resume {log.session}" in shown
        assert "install notes" not in shown
    assert makers(hash) == [(log.session, "likely")]


def test_a_commit_is_known_by_its_hash_and_after_a_rebase_by_its_subject(shop):
    log = chat_in(shop).ask("bump the version and commit it").run("npm version patch")
    hash = commit(shop, "Bump", log.now + timedelta(seconds=6), "package.json")
    log.run('git commit -am "Bump"', f"[main {hash[:7]}] Bump").say("Committed.")
    stored(log)
    assert makers(hash) == [(log.session, "certain")]
    git(shop, "commit", "-q", "--amend", "-m", "Bump\n\nReworded.")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "-q", "--prune=now")
    assert makers("HEAD") == makers(hash[:7]) == [(log.session, "certain")]
    assert run_memctl("show", hash[:7], "--json").json["resume"].endswith(log.session)


def test_each_line_of_a_shared_commit_leads_to_its_own_chat(shop):
    tax = chat_in(shop, 2).ask("round the tax of each refund").edit("tax.py").say("Done.")
    mail = chat_in(shop, 1).ask("send a mail for each refund").edit("mail.py").say("Done.")
    commit(shop, "Refunds", mail.now + timedelta(minutes=1), "tax.py", "mail.py")
    stored(tax, mail)
    assert {session for session, _ in makers("HEAD")} == {tax.session, mail.session}
    assert makers("tax.py:1")[0][0] == tax.session and makers("mail.py:1")[0][0] == mail.session


def test_work_that_was_committed_before_is_only_a_guess_and_not_for_long_or_for_a_colleague(memctl, shop):
    git(shop, "config", "user.name", "Test")
    log = chat_in(shop, 20).ask("round the tax of each refund").edit("tax.py").say("Done.")
    commit(shop, "Round tax", log.now + timedelta(minutes=1), "tax.py")
    stored(log)
    assert makers(commit(shop, "Typo", log.now + timedelta(1), "tax.py")) == [(log.session, "possible")]
    assert "only a guess" in memctl("why", "HEAD").out
    assert makers(commit(shop, "Theirs", log.now + timedelta(2), "tax.py", author="Bo <bo@example.com>")) == []
    assert makers(commit(shop, "Other file", log.now, "owners.txt")) == []
    assert makers(commit(shop, "Much later", log.now + timedelta(12), "tax.py")) == []
    assert "No stored chat had a part" in memctl("why", "HEAD").out


def test_facts_come_before_the_code_that_they_name(memctl, shop):
    stored(log := chat_in(shop).ask("round the tax of each refund").edit("tax.py").say("Done."))
    for fact in ("Keep floats out of tax.py", "Bo reviews tax.py"):
        memctl("remember", fact)
        shown = memctl("why", "tax.py").out
        assert shown.index(fact) < shown.index(log.session)


def test_bad_input_gets_its_cause(memctl, shop, tmp_path, monkeypatch):
    stored(log := chat_in(shop).ask("round the tax of each refund").edit("tax.py").say("Done."))
    commit(shop, "Round tax", log.now, "tax.py")
    (shop / "tax.py").write_text("new\nRound tax\n")
    (shop / "draft.py").write_text("new\n")
    git(tmp_path, "clone", "-q", "--depth=1", shop.as_uri(), "shallow")
    causes = {
        "tax.py:1": "not committed",
        "draft.py:1": "not committed",
        "tax.py:9": "has 2 lines",
        "abcdef123": "no one commit",
        log.path: "outside any git repository",
        tmp_path / "shallow/tax.py:1": "shallow clone",
        "--output=x": "No fact matches",
        "x" * 5000: "No fact matches",
    }
    for wanted, cause in causes.items():
        result = memctl("why", "--", wanted)
        assert result.code == 1 and cause in result.err, wanted
    assert makers("tax.py:2") == [(log.session, "likely")]
    monkeypatch.chdir(tmp_path)
    shutil.move(shop, tmp_path / "moved")
    assert "has moved or is gone" in memctl("why", shop / "tax.py").err
    assert "in no git repository" in memctl("why", "HEAD").err
    assert makers("moved/tax.py:2") == [(log.session, "likely")]
    monkeypatch.chdir(tmp_path / "moved")
    shutil.rmtree(tmp_path / "moved")
    assert "folder has been deleted" in memctl("why", "tax.py").err


def test_no_program_of_the_repository_is_run_and_nothing_in_it_is_written(memctl, shop, tmp_path):
    stored(log := chat_in(shop).ask("round the tax of each refund").edit("tax.py").say("Done."))
    commit(shop, "Round tax", log.now, "tax.py")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    program.chmod(0o755)
    (shop / ".git/info/attributes").write_text("* filter=own diff=own\n")
    for key in ("filter.own.clean", "filter.own.process", "diff.own.textconv", "diff.external", "core.fsmonitor"):
        git(shop, "config", key, program)
    git(shop, "config", "filter.own.required", "true")
    git(shop, "config", "blame.ignoreRevsFile", "missing")
    (shop / "tax.py").write_text("Round tax\n")
    before = (shop / ".git/index").read_bytes()
    assert makers("tax.py:1") == makers("HEAD") == [(log.session, "likely")]
    assert UserRepository(shop).uncommitted() == []
    assert not (tmp_path / "ran").exists() and (shop / ".git/index").read_bytes() == before


def test_a_chat_is_found_by_its_session_and_resumed_whatever_its_log_is_called(memctl, shop):
    log = chat_in(shop).ask("round the tax of each refund").say("The tax is rounded.")
    log.path = log.path.rename(log.path.with_name("copy.jsonl"))
    stored(log)
    resume = f"claude --resume {log.session}"
    assert resume in memctl("show", log.session).out and resume in memctl("search").out
    assert memctl("search", "tax").out.count(resume) == 1
    chat = memctl("search", "--json").json[0]["id"]
    assert memctl("used", log.session, f"({chat[:9]})", "--json").json["ids"] == [chat]


def test_show_takes_the_id_of_a_note_a_skill_and_a_change(memctl, workspace):
    (workspace / "skills/release").mkdir(parents=True)
    (workspace / "skills/release/SKILL.md").write_text("---\nname: release\ndescription: Kiln\n---\nTag it first.\n")
    (workspace / "USER.md").write_text("She fires the kiln on Fridays.\n")
    change = memctl("remember", "Staging is on 6543", "--json").json["change"]
    ids = {hit["kind"]: hit["id"][:9] for hit in memctl("search", "kiln", "--json").json}
    assert "Tag it first" in memctl("show", ids["skill"]).out and "Fridays" in memctl("show", ids["note"]).out
    assert "Staging is on 6543" in memctl("show", change[:9]).out
    assert memctl("used", *ids.values()).code == 0


def test_show_and_used_take_the_id_of_a_hint(memctl, shop):
    logs = [chat_in(shop, days).ask("run the whole suite please").run("just test", "3 passed") for days in (1, 2, 3)]
    stored(*(log.say("All pass.") for log in logs))
    hint = next(item["id"] for item in memctl("pack", "--project", ".", "--json").json["items"] if item["id"][0] == "h")
    assert "just test" in memctl("show", hint[:9]).out and memctl("used", hint[:9]).code == 0


def test_an_agent_cannot_trace_another_projects_code(shop):
    stored(chat_in(shop).ask("round the tax of each refund").edit("README.md").say("Done."))
    with Memory.open() as memory:
        assert memory.within(".").why("README.md")["code"]["chats"]
        with pytest.raises(MemctlError, match="another project"):
            memory.within("blog").why("README.md")


def test_a_chat_in_a_worktree_that_has_been_removed_is_found(shop):
    log = chat_in(shop, branch="ana/tax")
    log.cwd = f"{shop}/.worktrees/ana/tax"
    stored(log.ask("round the tax of each refund").edit("tax.py").say("Done."))
    assert makers(commit(shop, "Round tax", log.now, "tax.py")) == [(log.session, "likely")]
