"""What git shows to be over is not given as open; handing over; and the stand-up."""

import json

import pytest
from agent_log import AgentLog
from conftest import git, run_memctl


@pytest.fixture
def shop(tmp_path, monkeypatch, workspace):
    top = tmp_path / "shop"
    git(tmp_path, "init", "-q", "-b", "main", top)
    commit(top, "Start", "README.md")
    monkeypatch.chdir(top)
    return top


def commit(top, subject, name):
    (top / name).write_text(subject)
    git(top, "add", "-A")
    git(top, "commit", "-qm", subject)
    return git(top, "rev-parse", "--short=8", "HEAD")


def chat_on(top, branch, days_ago=1):
    log = AgentLog(top.parent, days_ago=days_ago, branch=branch)
    log.cwd = str(top)
    return log


def work_on(top, name):
    """Commit on a new branch in a chat that leaves a step open, and go back to main."""
    git(top, "checkout", "-qb", name)
    hash = commit(top, f"Add {name}", f"{name}.py")
    log = chat_on(top, name).ask(f"please build the {name} page").edit(f"{name}.py").plan([], [f"Document {name}"])
    log.run(f'git commit -m "Add {name}"', f"[{name} {hash}] Add {name}")
    log.run("gh pr create --fill", f"https://example.com/acme/shop/pull/{len(name)}").say("It is up for review.")
    run_memctl("consolidate", "--no-llm", log.path)
    git(top, "checkout", "-q", "main")
    return hash


def hook(agent, event, top, session="new", **fields):
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(top), "source": "startup"} | fields
    result = run_memctl("hook", agent, stdin=json.dumps(payload))
    return json.loads(result.out)["hookSpecificOutput"]["additionalContext"] if result.out else ""


ENDINGS = {
    "merge": [("merge", "--no-ff", "-m", "Merge", "tax")],
    "fast-forward": [("merge", "tax")],
    "squash": [("merge", "--squash", "tax"), ("commit", "-m", "Add tax (#3)")],
    "merge and delete": [("merge", "tax"), ("branch", "-d", "tax")],
    "upstream gone": [
        ("remote", "add", "origin", "https://example.com/acme/shop"),
        ("config", "branch.tax.remote", "origin"),
        ("config", "branch.tax.merge", "refs/heads/tax"),
    ],
    "delete": [("branch", "-D", "tax")],
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_branch_that_is_over_has_no_open_steps(memctl, shop, ending):
    work_on(shop, "tax")
    assert "To do: Document tax" in memctl("pack", "--project", "shop").out
    for command in ENDINGS[ending]:
        git(shop, *command)
    state = "deleted" if ending == "delete" else "merged"
    briefing = memctl("pack", "--project", "shop").out
    assert f"has been {state}" in briefing and "Document tax" not in briefing
    assert f"tax {state}" in hook("claude", "SessionStart", shop)


def test_a_branch_with_no_commit_yet_and_the_one_checked_out_are_not_over(memctl, shop):
    work_on(shop, "tax")
    git(shop, "merge", "tax")
    git(shop, "checkout", "-q", "tax")
    assert "To do: Document tax" in hook("claude", "SessionStart", shop)
    git(shop, "branch", "mail")
    log = chat_on(shop, "mail", 0).ask("please build the mail page").plan([], ["Draw it"]).say("I have a plan.")
    memctl("consolidate", "--no-llm", log.path)
    assert "To do: Draw it" in memctl("pack", "--project", "shop").out


def test_a_reverted_commit_is_marked_until_it_is_reapplied(memctl, shop):
    hash = work_on(shop, "tax")
    git(shop, "merge", "tax")
    git(shop, "revert", "--no-edit", hash)
    assert f"{hash} (since reverted) Add tax" in memctl("pack", "--project", "shop").out
    git(shop, "revert", "--no-edit", "HEAD")
    assert "reverted" not in memctl("pack", "--project", "shop").out


def test_a_line_about_a_deleted_file_says_so(memctl, shop):
    commit(shop, "Add tax", "tax.py")
    memctl("remember", "Always round in tax.py", "--project", ".")
    assert "gone" not in hook("claude", "SessionStart", shop)
    git(shop, "rm", "-q", "tax.py")
    git(shop, "commit", "-qm", "Drop tax")
    assert "(file gone: tax.py) Always round" in hook("claude", "SessionStart", shop, "next")
    assert "tax.py" in json.loads(memctl("pack", "--project", ".", "--format", "json").out)["items"][0]["gone"]


def test_a_chat_that_was_killed_is_handed_over(memctl, shop):
    git(shop, "checkout", "-qb", "refunds")
    log = chat_on(shop, "refunds", 0).ask("add partial refunds to the API")
    hook("claude", "UserPromptSubmit", shop, log.session, transcript_path=str(log.path), prompt="add partial refunds")
    log.plan(["Add the model"], ["Add the endpoint"]).edit("api/model.py")
    log.run("pytest", "FAILED test_refunds.py::test_tax - assert 334 == 333", failed=True)
    (shop / "api").mkdir()
    (shop / "api/model.py").write_text("new")
    wanted = [
        "Asked: add partial",
        "Cut short",
        "Uncommitted: api/model.py\n",
        "334",
        "Done: Add the model",
        "To do: Add",
    ]
    for given in (hook("codex", "SessionStart", shop), memctl("pack", "Continue where Claude left off").out):
        assert [words for words in wanted if words in given] == wanted


def test_an_agent_is_not_given_a_file_that_it_loads(memctl, shop):
    (shop / "CLAUDE.md").write_text("- Never force push\n- Tag it first (when: release)\n")
    memctl("remember", "--file", "CLAUDE.md")
    for agent, is_given in (("claude", False), ("codex", True)):
        assert ("force push" in hook(agent, "SessionStart", shop, agent)) == is_given
        assert ("Tag it" in hook(agent, "UserPromptSubmit", shop, agent, prompt="release")) == is_given


def test_a_stand_up_groups_the_work_and_says_what_is_merged(memctl, shop):
    tax, mail = work_on(shop, "tax"), work_on(shop, "mail")
    git(shop, "merge", "tax")
    old = chat_on(shop, "main", 90).ask("the past 3 days were slow, why?").say("In the past 3 days the cache was off.")
    memctl("consolidate", "--no-llm", old.path)
    packed = memctl("pack", "the past 3 days").out
    groups = {group.partition("\n")[0]: group for group in packed.split("## ")[1:]}
    assert set(groups) == {"Work in shop, tax: merged", "Work in shop, mail: open"}
    merged, open = groups["Work in shop, tax: merged"], groups["Work in shop, mail: open"]
    assert tax in merged and "pull/3 (merged)" in merged and "To do" not in merged
    assert mail in open and "pull/4 (not merged)" in open and "To do: Document mail" in open


def test_a_repository_that_is_gone_leaves_the_recap_as_the_chat_had_it(memctl, shop, tmp_path, monkeypatch):
    work_on(shop, "tax")
    monkeypatch.chdir(tmp_path)
    shop.rename(tmp_path / "elsewhere")
    assert "To do: Document tax" in hook("claude", "SessionStart", shop)


@pytest.mark.parametrize("subject", ['Reapply "Add tax"', 'Revert "Revert "Add tax""'])
@pytest.mark.parametrize("names_the_hash", [True, False])
def test_a_revert_is_undone_however_git_or_a_forge_words_that(memctl, shop, subject, names_the_hash):
    hash = work_on(shop, "tax")
    git(shop, "merge", "tax")
    git(shop, "revert", "--no-edit", hash)
    body = f"This reverts commit {git(shop, 'rev-parse', 'HEAD')}." if names_the_hash else "Reverts acme/shop#4"
    commit(shop, f"{subject}\n\n{body}", "tax.py")
    packed = memctl("pack", "--project", "shop").out
    assert f"{hash} Add tax" in packed and "reverted" not in packed


def test_a_commit_made_anew_after_a_revert_is_not_marked(memctl, shop):
    git(shop, "revert", "--no-edit", commit(shop, "Add tax", "first_try.py"))
    hash = work_on(shop, "tax")
    git(shop, "merge", "tax")
    assert f"{hash} Add tax" in memctl("pack", "--project", "shop").out


def test_a_rebased_branch_is_merged_though_its_subject_names_an_issue(memctl, shop):
    work_on(shop, "tax")
    git(shop, "checkout", "-q", "tax")
    commit(shop, "Round the tax (#12)", "tax.py")
    git(shop, "checkout", "-q", "main")
    commit(shop, "Add mail", "mail.py")
    git(shop, "cherry-pick", "main..tax")
    assert "has been merged" in memctl("pack", "--project", "shop").out


def test_uncommitted_files_are_handed_over_before_the_first_commit(memctl, tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", top := tmp_path / "shop")
    (top / "tax.py").write_text("new")
    memctl("consolidate", "--no-llm", chat_on(top, "main").ask("please build the tax page").edit("tax.py").path)
    assert "Uncommitted: tax.py" in memctl("pack", "--project", "shop").out
