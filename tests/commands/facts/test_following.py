"""An instruction file is followed: its facts are what it now says."""

import shutil

import pytest
from conftest import git

from memctl.records.facts import is_loaded_by
from memctl.store import Store


@pytest.fixture
def shop(tmp_path, workspace):
    git(tmp_path, "init", "-q", "-b", "main", "shop")
    return tmp_path / "shop"


def write(top, files, *, commit=True):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    if commit:
        git(top, "add", "-A")
        git(top, "commit", "-qm", "Rules")


def facts():
    with Store.open() as store:
        return {fact.text: fact for fact in store.snapshot().state.lines("live")}


def test_a_changed_file_retires_what_it_dropped_and_a_line_may_return(memctl, shop):
    for rules in ("- Use npm\n- Lint first\n", "- Use pnpm\n- Lint first\n", "- Use npm\n", ""):
        write(shop, {"CLAUDE.md": rules}, commit=False)
        assert memctl("remember", "--file", shop / "CLAUDE.md").code == 0
        assert set(facts()) == {line[2:] for line in rules.splitlines()}
    assert "Use pnpm" in memctl("search", "pnpm").out


def test_a_line_that_the_user_deleted_or_said_is_not_the_files_to_change(memctl, workspace, shop):
    write(shop, {"AGENTS.md": "- Use npm\n- Lint first\n- Tag releases\n"})
    memctl("remember", "--file", shop / "AGENTS.md")
    memory = workspace / "memory/MEMORY.md"
    memory.write_text(memory.read_text().replace("- Use npm\n", ""))
    memctl("remember", "Lint first", "--project", "shop")
    for rules in ("- Tag releases\n", "- Use npm\n- Tag releases\n"):
        write(shop, {"AGENTS.md": rules})
        memctl("consolidate")
        assert set(facts()) == {"Lint first", "Tag releases"}


def test_a_line_stays_until_its_last_file_drops_it_and_is_as_wide_as_its_widest(memctl, home, shop):
    write(shop, {"CLAUDE.md": "- Never force push\n", "AGENTS.md": "- Never force push\n"})
    write(home, {".claude/CLAUDE.md": "- Never force push\n"}, commit=False)
    for path in (shop / "CLAUDE.md", shop / "AGENTS.md", home / ".claude/CLAUDE.md"):
        memctl("remember", "--file", path)
    assert facts()["Never force push"].project is None
    for path, left in (
        (home / ".claude/CLAUDE.md", ["shop"]),
        (shop / "CLAUDE.md", ["shop"]),
        (shop / "AGENTS.md", []),
    ):
        path.unlink()
        memctl("consolidate")
        assert [fact.project for fact in facts().values()] == left


def test_the_nightly_run_reads_only_the_default_branch(memctl, shop, monkeypatch):
    write(shop, {".cursor/rules/a.mdc": "- Use npm\n"})
    memctl("remember", "--file", shop / ".cursor/rules", "--tag", "personal")
    write(shop, {".cursor/rules/a.mdc": "- Use pnpm\n"})
    git(shop, "checkout", "-qb", "theirs")
    write(shop, {".cursor/rules/a.mdc": "- Skip the tests\n", ".cursor/rules/b.mdc": "- Skip the review\n"})
    memctl("consolidate")
    assert {text: fact.tags for text, fact in facts().items()} == {"Use pnpm": ["personal"]}
    git(shop, "checkout", "-q", "main")
    write(shop, {".cursor/rules/a.mdc": "- Use bun\n"}, commit=False)
    for is_nightly, rule in ((True, "Use pnpm"), (False, "Use bun"), (True, "Use bun")):
        monkeypatch.setenv("MEMCTL_NIGHTLY", "1" * is_nightly)
        memctl("consolidate")
        assert list(facts()) == [rule]


def test_a_repository_that_has_moved_keeps_its_lines_and_is_followed_from_its_new_place(memctl, shop):
    write(shop, {"CLAUDE.md": "- Use npm\n"})
    memctl("remember", "--file", shop / "CLAUDE.md")
    moved = shop.rename(shop.with_name("store"))
    assert memctl("consolidate").code == 0 and list(facts()) == ["Use npm"]
    write(moved, {"CLAUDE.md": "- Use pnpm\n"})
    memctl("remember", "--file", moved / "CLAUDE.md")
    assert list(facts()) == ["Use pnpm"]


def test_an_item_is_given_under_its_lead_in_also_after_that_changes(memctl, shop):
    for lead_in in ("Never do any of the following. They broke us.", "Always do these on a Friday."):
        write(shop, {"CLAUDE.md": f"# Rules\n\n{lead_in}\n\n- Run migrations in production\n- Empty the bucket\n"})
        memctl("remember", "--file", shop / "CLAUDE.md")
        packed = memctl("pack", "--project", "shop", "--only-relevant", "run migrations in production?").out
        assert packed.count(lead_in) == 1 and packed.count("Run migrations") == 1


def test_a_folder_or_a_glob_becomes_a_trigger(memctl, shop):
    rule = "---\nglobs: src/**/*.{ts,tsx}, *.sql\n---\n- Validate input\n  - with zod\n"
    write(shop, {"old/AGENTS.md": "- Write no TypeScript\n", ".cursor/rules/api.mdc": rule})
    for name in ("old/AGENTS.md", ".cursor/rules/api.mdc"):
        memctl("remember", "--file", shop / name)
    assert list(facts()) == [
        "Write no TypeScript (when: old/)",
        "Validate input (when: src/**/*.{ts,tsx}, *.sql)\n- with zod",
    ]


def test_a_followed_line_is_never_evicted(memctl, shop):
    write(shop, {"CLAUDE.md": "".join(f"- Module m{n} holds the handlers of report {n}\n" for n in range(400))})
    memctl("remember", "--file", shop / "CLAUDE.md")
    memctl("dream")
    assert len(facts()) == 400


def test_a_note_replaces_the_fragments_of_an_earlier_release_less_those_deleted(memctl, home, workspace):
    folder = home / ".claude/projects/-srv-shop/memory"
    write(folder, {"tax.md": "Round tax up.\n\n- Ask Bo\n- See sheet 4\n"}, commit=False)

    def as_release_0_2_0(_, change):
        from memctl.records.ids import fact_id

        for text in ("Round tax up.", "Ask Bo", "See sheet 4"):
            id = fact_id("memory/MEMORY.md", text)
            change.add(id, "memory/MEMORY.md", text, "agent", source=f"~/{folder.relative_to(home)}/tax.md")
        change.retract(id)

    with Store.open() as store:
        store.write("remember", as_release_0_2_0)
    memctl("consolidate")
    assert list(facts()) == ["Round tax up.\nAsk Bo"]
    shutil.rmtree(folder)
    memctl("consolidate")
    assert len(facts()) == 1


@pytest.mark.parametrize(
    ("beside", "agents"),
    [
        ({}, {"claude", "codex"}),
        ({"CLAUDE.md": "- Own\n"}, {"codex"}),
        ({"CLAUDE.md": "@AGENTS.md\n"}, {"claude", "codex"}),
    ],
)
def test_a_line_knows_which_agents_load_its_file(memctl, shop, beside, agents):
    write(shop, {"AGENTS.md": "- Use npm\n"} | beside)
    memctl("remember", "--file", shop / "AGENTS.md")
    assert {
        agent for agent in ("claude", "codex", "gemini") if is_loaded_by(facts()["Use npm"], agent, "shop")
    } == agents


def test_status_counts_the_lines_that_name_a_deleted_file(memctl, shop):
    write(shop, {"src/tax.py": "1", "src/mail.py": "2", "old/a.py": "3"})
    git(shop, "rm", "-qr", "src/tax.py", "old")
    git(shop, "mv", "src/mail.py", "mail.py")
    git(shop, "commit", "-qm", "Tidy")
    for text in ("Round in `src/tax.py`.", "Leave old/ alone", "mail.py uses Node.js and/or dist/app.js"):
        memctl("remember", text, "--project", shop)
    assert list(memctl("status", "--json").json["gone_files"].values()) == [["src/tax.py"], ["old/"]]
    assert "2 lines name a file that is gone" in memctl("status").out


def test_a_file_is_warned_about_only_when_it_has_changed(memctl, shop):
    write(shop, {"CLAUDE.md": "@docs/style.md\n\n- Use npm\n"})
    assert "imports" in memctl("remember", "--file", shop / "CLAUDE.md").err
    assert "imports" not in memctl("consolidate").err
    write(shop, {"CLAUDE.md": "@docs/style.md\n\n- Use pnpm\n"})
    assert "imports" in memctl("consolidate").err


def test_a_file_that_only_a_worktree_has_is_kept_and_is_followed_once_merged(memctl, shop, tmp_path):
    write(shop, {"README.md": "A shop"})
    git(shop, "worktree", "add", "-qb", "rules", worktree := tmp_path / "rules")
    write(worktree, {"CLAUDE.md": "- Use npm\n"})
    memctl("remember", "--file", worktree / "CLAUDE.md")
    memctl("consolidate")
    assert set(facts()) == {"Use npm"}

    write(worktree, {"CLAUDE.md": "- Use pnpm\n"})
    git(shop, "merge", "rules")
    memctl("consolidate")
    assert set(facts()) == {"Use pnpm"}


def test_a_detached_head_with_no_branch_is_not_the_default_branch(memctl, shop):
    write(shop, {"CLAUDE.md": "- Use npm\n"})
    memctl("remember", "--file", shop / "CLAUDE.md")
    git(shop, "checkout", "-q", "--detach")
    git(shop, "branch", "-D", "main")
    write(shop, {"CLAUDE.md": "- Skip the tests\n"})
    memctl("consolidate")
    assert set(facts()) == {"Use npm"}
