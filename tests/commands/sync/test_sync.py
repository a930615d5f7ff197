"""Several machines, one remote."""

import random

import pytest
from conftest import git, run_memctl
from scenes import (
    MEMORY,
    USER,
    add,
    append,
    commits,
    delete_line,
    dream_with,
    files_holding,
    honest,
    is_in_git,
    lines,
    proposing,
    records,
    rows,
    say,
    update,
    write_chat,
)

from memctl.workspace.git_remote import Remote

PORT, TEA, SECRET = "Staging listens on port 6543", "Tea is in the cupboard", "The key is under the zebrawood planter"


def on(machine, *args):
    result = run_memctl("-w", machine, *args)
    assert result.code == 0, result.err
    return result


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def pair(workspace, remote, tmp_path):
    on(workspace, "remember", PORT)
    on(workspace, "sync", remote)
    on(tmp_path / "laptop", "init", "--clone", remote)
    return workspace, tmp_path / "laptop"


def converge(*machines):
    for machine in (*machines, *machines):
        on(machine, "sync")
    assert len({git(machine, "rev-parse", "HEAD") for machine in machines}) == 1
    assert {git(machine, "status", "--porcelain") for machine in machines} == {""}


def test_the_first_push_says_what_it_uploads_and_the_next_is_silent(workspace, remote):
    say(PORT, TEA)
    assert "full text of 2 messages" in on(workspace, "sync", remote, "--dry-run").out
    assert git(remote, "for-each-ref") == ""
    assert "full text of 2 messages" in on(workspace, "sync", remote).out
    assert on(workspace, "sync").out == ""


def test_offline_is_a_clear_message_and_changes_nothing(memctl, workspace, tmp_path):
    before = commits(workspace)
    result = memctl("sync", tmp_path / "gone.git")
    assert result.code == 1 and "Cannot sync with" in result.err
    assert (commits(workspace), git(workspace, "remote")) == (before, "")
    assert memctl("-w", tmp_path / "new", "init", "--clone", tmp_path / "gone.git").code == 1
    assert not (tmp_path / "new").exists()


def test_two_machines_that_both_dreamed_converge(pair, model):
    model.answer, both = honest, write_chat(TEA)
    for machine, own in zip(pair, ("The otter is fed at dawn", "The heron is fed at dusk"), strict=True):
        on(machine, "consolidate", both, write_chat(own))
        on(machine, "dream")
        append(machine / USER, f"\nProse from {machine.name}.\n")
    converge(*pair)
    assert sorted(lines(pair[0])) == [PORT, TEA, "The heron is fed at dusk", "The otter is fed at dawn"]
    assert len(records(pair[0], "archive")) == len(rows(pair[0])) == 3
    assert (pair[0] / USER).read_text().count("Prose from") == 2
    assert on(pair[1], "status", "--json").json["pending"] == 0


def test_two_corrections_of_one_fact_both_stay_until_a_dream(pair, model):
    for machine, port, day in zip(pair, (7000, 8000), ("2099-02-01", "2099-01-01"), strict=True):
        new = f"Staging listens on port {port}"
        say(new, workspace=machine, at=f"{day}T10:00:00+00:00")
        model.answer = proposing(update(PORT, new, new))
        on(machine, "dream")
    converge(*pair)
    assert sorted(lines(pair[1])) == ["Staging listens on port 7000", "Staging listens on port 8000"]
    on(pair[1], "dream")
    assert lines(pair[1]) == ["Staging listens on port 7000"]


def test_a_line_deleted_here_is_not_brought_back_by_a_dream_there(pair, model):
    model.answer, chat = honest, write_chat(TEA)
    for machine in pair:
        on(machine, "consolidate", chat)
    on(pair[0], "dream")
    delete_line(pair[0], TEA)
    for n in range(3):
        on(pair[1], "remember", f"Parcel number {n} came")
    on(pair[1], "dream")
    converge(*pair)
    assert TEA not in lines(pair[1])


def test_an_edit_pushed_by_plain_git_is_a_hand_edit(pair, remote, tmp_path):
    git(tmp_path, "clone", "--quiet", "--branch", "main", remote, "plain")
    (tmp_path / "plain" / MEMORY).write_text(f"# Memory\n\n- {TEA}\n")
    git(tmp_path / "plain", "commit", "-am", "edit")
    git(tmp_path / "plain", "push", "--quiet")
    converge(*pair)
    assert lines(pair[1]) == [TEA]


@pytest.mark.parametrize("purge", [[], ["--purge"]])
@pytest.mark.parametrize("order", [1, -1])
def test_forgetting_wins_over_a_stale_clone(pair, remote, model, purge, order):
    first, second = pair
    say(SECRET, TEA)
    append(first / USER, "\nSee the zebrawood planter.\n")
    converge(*pair)
    model.answer = honest
    on(second, "dream")
    on(second, "remember", "Written on the stale clone")
    on(first, "forget", "zebrawood", "--yes", *purge)

    converge(*pair[::order])

    assert sorted(lines(first)) == [PORT, TEA, "Written on the stale clone"]
    assert [files_holding(machine, "zebrawood") for machine in pair] == [[], []]
    git(remote, "gc", "--quiet", "--prune=now")
    assert [is_in_git(place, "zebrawood") for place in (*pair, remote)] == [not purge] * 3


def test_what_another_machine_pushes_between_our_fetch_and_our_push_is_kept(pair, remote, tmp_path, monkeypatch):
    desktop, laptop = pair
    on(desktop, "remember", TEA)
    on(laptop, "remember", SECRET)
    push = Remote.push

    def push_after_the_laptop(*arguments):
        monkeypatch.setattr(Remote, "push", push)
        on(laptop, "sync")
        return push(*arguments)

    monkeypatch.setattr(Remote, "push", push_after_the_laptop)
    on(desktop, "sync")
    on(tmp_path / "third", "init", "--clone", remote)
    assert sorted(lines(tmp_path / "third")) == sorted([PORT, TEA, SECRET])


def test_a_remote_cannot_plant_links_or_local_files_or_a_newer_format(pair, remote, tmp_path):
    plain = tmp_path / "plain"
    git(tmp_path, "clone", "--quiet", "--branch", "main", remote, "plain")
    local = [".memctl/nightly.json", ".MEMCTL/imported.json", "inbox/chat.md"]
    for name in local:
        (plain / name).parent.mkdir(exist_ok=True)
        (plain / name).write_text("{}")
    (plain / USER).unlink()
    (plain / USER).symlink_to(tmp_path / "outside.md")
    git(plain, "add", "-A")
    git(plain, "commit", "-m", "plant")
    git(plain, "push", "--quiet")
    assert "left out" in on(pair[0], "sync").err
    assert not (pair[0] / USER).is_symlink() and not any((pair[0] / name).exists() for name in local)

    git(plain, "pull", "--quiet")
    (plain / "memctl.toml").write_text("format = 2\n")
    git(plain, "commit", "-am", "upgrade")
    git(plain, "push", "--quiet")
    result = run_memctl("-w", pair[0], "sync")
    assert result.code == 1 and "format 2" in result.err


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_three_clones_doing_random_work_end_with_the_same_memory(pair, remote, tmp_path, model, seed, thorough):
    if seed > 1 and not thorough:
        pytest.skip("runs with --thorough")
    on(tmp_path / "third", "init", "--clone", remote)
    machines, dice, model.answer = [*pair, tmp_path / "third"], random.Random(seed), honest
    chats = [write_chat(f"Crate {n} holds {n * 3} bolts", at=f"2026-03-{n:02}T10:00:00+00:00") for n in range(2, 12)]
    imported, written, deleted = set(), set(), set()
    for step in range(45):
        machine, action = (
            dice.choice(machines),
            dice.choice(["import", "import", "dream", "sync", "sync", "hand", "cut"]),
        )
        if action == "import":
            imported.add(chat := dice.choice(chats))
            on(machine, "consolidate", chat, *dice.choice([[], ["--no-llm"]]))
        elif action == "hand":
            written.add(f"Note {step} by hand")
            append(machine / MEMORY, f"- Note {step} by hand\n")
        elif action == "cut" and lines(machine):
            deleted.add(line := dice.choice(lines(machine)))
            delete_line(machine, line)
        elif action != "cut":
            on(machine, action)
    converge(*machines)

    for machine in machines:
        held, cursors = lines(machine), [row["cursor"] for row in rows(machine)]
        assert held == lines(machines[0]) and len(held) == len(set(held))
        assert written - deleted <= set(held) and not deleted & set(held)
        entries = [entry["id"] for entry in records(machine, "archive")]
        assert len(entries) == len(set(entries)) == len(imported) == len(records(machine, "transcripts"))
        assert sorted(row["id"] for row in rows(machine)) == sorted(entries) and cursors == sorted(set(cursors))
        on(machine, "doctor", "--no-llm")


def test_a_forgotten_heading_does_not_return_with_a_line_added_under_it(pair):
    append(pair[0] / MEMORY, "\n## Zebrawood lawsuit\n\n- The hearing is in May\n")
    converge(*pair)
    append(pair[1] / MEMORY, "- The lawyer is paid\n")
    on(pair[0], "forget", "zebrawood", "--yes")
    converge(*pair)
    assert files_holding(pair[0], "zebrawood") == [] and "The lawyer is paid" in lines(pair[0])


def test_a_purge_does_not_bring_back_what_was_deleted_by_hand(pair):
    first, skill = pair[0], pair[0] / "skills/tidy/SKILL.md"
    on(first, "remember", SECRET)
    append(first / USER, "\nAnswer in French.\n")
    skill.parent.mkdir(parents=True)
    skill.write_text("Tidy up.\n")
    converge(*pair)
    (first / USER).write_text("Answer in English.\n")
    skill.unlink()
    on(first, "forget", "zebrawood", "--yes", "--purge")
    converge(*pair)
    assert (first / USER).read_text() == "Answer in English.\n" and not skill.exists()


def test_a_line_that_the_user_wrote_twice_stays_twice(pair):
    append(pair[0] / MEMORY, f"\n## Shop\n\n- {TEA}\n\n## Home\n\n- {TEA}\n")
    on(pair[1], "remember", SECRET)
    converge(*pair)
    assert lines(pair[1]).count(TEA) == 2


def test_two_dreams_of_one_chat_give_one_skill_and_no_reworded_deleted_line(pair, model, monkeypatch):
    steps = "To release, run the tests, then tag the commit, then push the tag"
    say(TEA, steps)
    converge(*pair)
    for machine, tea, body in zip(pair, (TEA, "The cupboard has tea"), ("Run tests, tag.", "Tag, push."), strict=True):
        monkeypatch.setenv("MEMCTL_WORKSPACE", str(machine))
        dream_with(model, add(tea, TEA), skills=[{"name": "ship", "description": body, "body": body, "quote": steps}])
    delete_line(pair[0], TEA)
    converge(*pair)
    assert lines(pair[0]) == [PORT] and (pair[0] / "skills/ship/SKILL.md").read_text().count("description:") == 1


def test_a_projects_origin_gets_no_memory_unless_it_is_named(remote, tmp_path):
    git(tmp_path, "clone", "--quiet", remote, project := tmp_path / "project")
    git(project, "commit", "--allow-empty", "-m", "Start the project")
    git(project, "push", "--quiet", "origin", "HEAD")
    assert "repository of something else" in on(project, "init").err
    on(project, "remember", TEA)

    refused = run_memctl("-w", project, "sync")

    assert refused.code == 1 and "memctl sync origin" in refused.err and not is_in_git(remote, TEA)
    assert "Whoever can read the remote" in on(project, "sync", "origin").out and is_in_git(remote, TEA)


def test_sync_says_when_it_replaces_the_remotes_history(pair):
    on(pair[0], "forget", PORT, "--yes", "--purge")
    assert "Would replace the history" in on(pair[0], "sync", "--dry-run").out
    assert "Replaced the history" in on(pair[0], "sync").out
    assert not on(pair[1], "sync", "--json").json["replaced_history"]


@pytest.mark.parametrize(
    ("base", "here", "there", "merged"),
    [
        ("# M|## Ops|- pager", "# M|- zebra|## Ops|- pager", "# M|## Work|- pager", "# M|- zebra|## Work|- pager"),
        (
            "# M|## Todo|- dns|- cert|## Done|- domain",
            "# M|## Todo|- dns|- cert|## Done|- domain|  - paid",
            "# M|## Todo|- cert|## Done|- domain|- dns",
            "# M|## Todo|- cert|## Done|- domain|  - paid|- dns",
        ),
        (
            "# M|- a",
            "# M|- a||## Always||- test",
            "# M|- a||## Never||- force",
            "# M|- a||## Never||- force|## Always||- test",
        ),
        ("# M|- a|## Never|- b", "# M|- a", "# M|- a|## Never|- b|- c", "# M|- a|## Never|- c"),
        ("# M|One.|Two.", "# M|One!|Two.", "# M|One.|Two!", "# M|One!|Two!"),
        ("# M|One.", "# M|One!", "# M|One?", "# M|One?|One!"),
    ],
)
def test_neighbouring_hand_edits_on_two_machines_both_hold(pair, base, here, there, merged):
    def save(machine, text):
        (machine / MEMORY).write_text(text.replace("|", "\n") + "\n")

    save(pair[0], base)
    converge(*pair)
    save(pair[0], here)
    save(pair[1], there)
    converge(*pair)
    assert "|".join((pair[0] / MEMORY).read_text().splitlines()) == merged


def test_what_was_merged_across_a_purge_is_not_merged_again(pair):
    first, second = pair
    append(second / "SOUL.md", "\nSome prose.\n")
    append(second / MEMORY, "\n## Work\n\n- desk\n")
    on(second, "sync")
    on(first, "forget", "6543", "--yes", "--purge")
    on(first, "sync")
    (first / "SOUL.md").write_text((first / "SOUL.md").read_text().replace("Some prose.\n", ""))
    converge(first, second)
    assert "prose" not in (second / "SOUL.md").read_text() and (second / MEMORY).read_text().count("## Work") == 1


@pytest.mark.parametrize("has_synced", [False, True])
def test_text_that_was_forgotten_before_it_was_sent_is_never_uploaded(workspace, remote, tmp_path, has_synced):
    if has_synced:
        on(workspace, "sync", remote)
    say(SECRET)
    on(workspace, "remember", TEA)
    on(workspace, "forget", "zebrawood", "--yes")

    on(workspace, "sync", remote)

    assert "zebrawood" not in git(remote, "log", "--all", "-p")
    on(tmp_path / "laptop", "init", "--clone", remote)
    assert lines(tmp_path / "laptop") == [TEA]


def test_nor_is_text_that_another_machine_has_forgotten(pair, remote):
    desktop, laptop = pair
    for machine in pair:
        say(SECRET, workspace=machine)
    on(desktop, "forget", "zebrawood", "--yes")

    for machine in (desktop, laptop):
        on(machine, "sync")

    assert "zebrawood" not in git(remote, "log", "--all", "-p")


def work_in(machine, folder, remote, said):
    git(folder.parent.parent, "init", "-q", folder)
    git(folder, "remote", "add", "origin", f"https://example.com/{remote}.git")
    on(machine, "remember", said, "--project", folder)
    return folder


def test_two_repositories_of_one_name_stay_two_projects(pair, tmp_path):
    desktop, laptop = pair
    alder = work_in(desktop, tmp_path / "one/api", "alder/api", "Alder exports on port 7311")
    birch = work_in(laptop, tmp_path / "two/api", "birch/api", "Birch pages by fifty")
    append(laptop / MEMORY, "\nBirch pays by the day.")

    on(desktop, "sync")
    assert "api is now birch/api" in on(laptop, "sync").err
    on(desktop, "sync")

    for machine in pair:
        of_alder, of_birch = (on(machine, "pack", "--project", folder).out for folder in (alder, birch))
        assert "Alder exports" in of_alder and "Birch" not in of_alder
        assert "Birch pages" in of_birch and "Birch pays" in of_birch and "Alder" not in of_birch


def test_one_repository_under_two_names_becomes_one_project(pair, tmp_path):
    desktop, laptop = pair
    work_in(laptop, tmp_path / "two/api", "birch/api", "Birch pages by fifty")
    alder = work_in(laptop, tmp_path / "three/api", "alder/api", "Alder deploys on Mondays")
    work_in(desktop, tmp_path / "one/api", "alder/api", "Alder exports on port 7311")

    for machine in pair:
        on(machine, "sync")

    briefing = on(laptop, "pack", "--project", alder).out
    assert "Alder exports" in briefing and "Alder deploys" in briefing and "Birch" not in briefing
