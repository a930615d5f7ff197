"""The index mirrors the record files, whatever happens to them or to it."""

import json
import random
from contextlib import closing

import pytest
from conftest import git

from memctl.index import Index, refresh
from memctl.workspace.jsonl import Damage, tombstone
from memctl.workspace.layout import Workspace

MAY, JUNE = "memory/transcripts/2025-05/t1-001.jsonl", "memory/transcripts/2025-06/t1-001.jsonl"
OTHER, ARCHIVE = "memory/transcripts/2025-06/t2-001.jsonl", "memory/archive/2025-06.jsonl"


def message(n, conversation="t1", **more):
    at = f"2025-06-{n % 28 + 1:02}T10:00:00+00:00"
    said = {"role": "user", "text": f"word{n} said", "source": "chat.json"}
    return {"id": f"m{n:04}", "conversation": conversation, "at": at} | said | more


def entry(n, *sources, **more):
    made = {"id": f"e{n:04}", "at": f"2025-06-{n + 1:02}T10:00:00+00:00", "content": f"entry{n}", "method": "model"}
    return made | {"sources": [f"m{source:04}" for source in sources]} | more


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "memctl.toml").write_text("format = 1\n")
    return Workspace.open(tmp_path)


@pytest.fixture
def index(folder):
    with closing(Index.open(folder)) as opened:
        yield opened


def write(index, name, *records, mode="a"):
    path = index.workspace.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8") as file:
        file.writelines(record if isinstance(record, str) else json.dumps(record) + "\n" for record in records)
    index.refresh(rescan=True)


def test_records_come_back_whole_and_in_order(index):
    write(index, JUNE, message(2, later="a key from a newer release"), message(3))
    write(index, MAY, message(1))

    assert index.conversation_ids("t1") == ["m0001", "m0002", "m0003"]
    assert index.conversation("t1")[1]["later"] == "a key from a newer release"
    assert index.stored_by_id(["m0003", "missing"]) == {"m0003": message(3)}
    assert index.resolve("m000") == ["m0001", "m0002", "m0003"]
    assert index.counts() == {"messages": 3, "conversations": 1, "entries": 0}


def test_an_entry_covers_its_sources_and_a_digest_does_not(index):
    write(index, JUNE, message(1), message(2))
    write(index, OTHER, message(3, "t2"))
    write(index, ARCHIVE, entry(1, 1, facts=[]), entry(2, 2, 3, method="digest", content=""))

    assert index.uncovered() == ["t2", "t1"]
    assert index.uncovered_messages("t1") == [message(2)]
    first, second = index.entry_heads()
    assert (first.has_facts, first.empty, second.has_facts, second.empty) == (True, False, False, True)
    assert index.uncovered_tokens() == second.source_tokens == 2 * first.source_tokens > 0


def test_a_tombstone_wins_wherever_it_stands(index):
    write(index, JUNE, message(1), message(2))
    write(index, OTHER, tombstone("m0001"))

    assert index.conversation_ids("t1") == ["m0002"]
    assert index.known(["m0001", "m0002", "m0003"]) == {"m0001", "m0002"}
    assert index.erased(["m0001", "m0002"]) == {"m0001"}


def test_a_later_version_is_shown_in_the_first_ones_place_and_erased_with_it(index):
    write(index, JUNE, message(1), message(2), message(3))
    write(index, ARCHIVE, entry(1, 1, 2, 3))
    write(index, JUNE, message(9, whole_of="m0002", text="the whole of it"))

    assert [one["text"] for one in index.conversation("t1")] == ["word1 said", "the whole of it", "word3 said"]
    assert index.messages(["m0009"])["m0009"]["id"] == "m0002"
    assert (index.counts()["messages"], len(index.stored_messages("t1")), index.uncovered()) == (3, 4, [])

    write(index, OTHER, tombstone("m0002"))
    assert [one["id"] for one in index.stored_messages("t1")] == ["m0001", "m0003"]


def test_a_torn_line_is_reported_until_it_is_completed(index):
    line = json.dumps(message(2)) + "\n"
    write(index, JUNE, "\ufeff", message(1), "not json\r\n\n", line[:20])
    assert index.damage() == [Damage(JUNE, 2), Damage(JUNE, 4)]

    write(index, JUNE, line[20:])
    assert index.damage() == [Damage(JUNE, 2)]
    assert index.conversation("t1") == [message(1), message(2)]


def test_a_file_replaced_behind_the_index_is_not_misread(index):
    write(index, JUNE, message(1), message(2))
    (index.workspace.root / JUNE).write_text(json.dumps(message(2)) + "\n")

    assert index.stored_by_id(["m0001", "m0002"]) == {"m0002": message(2)}


@pytest.mark.parametrize("spared", [0, 100, 8192])
def test_a_corrupt_index_is_rebuilt(index, spared):
    write(index, JUNE, message(1))
    index.close()
    path = index.workspace.local("index.sqlite")
    data = path.read_bytes()
    path.write_bytes(data[:spared] + b"\xff" * (len(data) - spared))

    with closing(Index.open(index.workspace)) as reopened:
        assert reopened.conversation("t1") == [message(1)]


def test_discarding_leaves_no_word_behind(index):
    write(index, JUNE, message(1, text="zanzibar"))
    write(index, JUNE, tombstone("m0001"), mode="w")

    Index.discard(index.workspace)
    index.refresh()

    assert index.erased(["m0001"]) == {"m0001"}
    assert not any(b"zanzibar" in path.read_bytes() for path in (index.workspace.root / ".memctl").iterdir())


def test_among_many_files_git_says_which_changed(index, monkeypatch):
    monkeypatch.setattr(refresh, "MANY_FILES", 0)
    root = index.workspace.root
    git(root, "init")
    write(index, MAY, message(1))
    git(root, "add", "memory")
    git(root, "commit", "-m", "One")
    index.refresh()
    (root / MAY).rename(root / MAY.replace("001", "002")).write_text(json.dumps(message(2)) + "\n")
    git(root, "add", "memory")
    git(root, "commit", "-m", "Two")
    monkeypatch.setattr(Workspace, "files", lambda self, folder: [])

    index.refresh()

    assert index.conversation_ids("t1") == ["m0002"]


VARIETIES = [{}, {}, {"role": "assistant"}, {"role": "tool", "action": "run", "command": "make"}, {"whole_of": "m0001"}]


def contents(index):
    passages = """select threads.name, key % (1 << 24), text, form, closing, key in (select key from turns),
        key in (select rowid from words('said OR entry1 OR entry2'))
        from passages join threads on n = key >> 24 order by 1, 2"""
    tables = index._database.read(
        lambda db: (db.execute(passages).fetchall(), db.execute("select count(*) from words('said')").fetchall())
    )
    heads = [head._replace(source_tokens=0) for head in index.entry_heads()]
    return (
        tables,
        heads,
        index.conversation("t1"),
        index.counts(),
        index.uncovered(),
        index.uncovered_tokens(),
        index.conversation_ids("t1"),
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_series_of_changes_ends_as_a_rebuild_would(index, seed):
    chance = random.Random(seed)
    for _ in range(25):
        name = chance.choice([MAY, JUNE, OTHER, ARCHIVE])
        numbers = [chance.randrange(12) for _ in range(chance.randrange(4))]
        made = [entry(n, n, n + 1) if name == ARCHIVE else message(n, name[-12:-10]) for n in numbers]
        made = [record | chance.choice([{}] if name == ARCHIVE else VARIETIES) for record in made]
        records = [tombstone(record["id"]) if chance.random() < 0.1 else record for record in made]
        write(index, name, *records, mode=chance.choice("aaaw"))
    grown = contents(index)

    Index.discard(index.workspace)
    index.refresh()

    assert contents(index) == grown
