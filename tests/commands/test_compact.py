"""Trimming history.jsonl, and digests."""

from scenes import (
    append,
    configure,
    cursor,
    honest,
    lines,
    review,
    rows,
    say,
    write_chat,
)


def test_compaction_keeps_originals_searchable_and_pending(memctl, workspace, model):
    for month, animal in [(1, "otter"), (1, "vole"), (2, "heron"), (2, "ibis"), (3, "lynx"), (4, "badger")]:
        say(f"The {animal} was adopted by the zoo", at=f"2020-0{month}-01T10:00:00+00:00")
    model.reply("- The otter was adopted by the zoo\n- Napoleon bought 7 yachts", "Nothing but inventions here")

    result = memctl("compact-history", "--keep", 1, "--json")

    first, second, lone = result.json["digests"]
    assert result.code == 3 and (first["period"], first["content"]) == ("2020-01", "- The otter was adopted by the zoo")
    assert "heron" in second["content"]
    assert "lynx" in lone["content"] and len(model.requests) == 2
    assert [row["cursor"] for row in rows(workspace)] == [6]
    assert "otter" in memctl("show", first["id"]).out and memctl("search", "heron", "--json").json
    assert memctl("compact-history", "--keep", 1).out == ""
    model.answer = honest
    assert memctl("dream", "--json").json["dreamed"] == 6
    assert (len(lines(workspace)), cursor(workspace)) == (6, 6)


def test_any_writer_trims_the_view_but_not_another_programs_undreamed_rows(memctl, workspace):
    configure(workspace, history_rows=2)
    append(
        workspace / "memory/history.jsonl", '{"cursor": 1, "timestamp": "2026-01-01 10:00", "content": "x", "k": 1}\n'
    )
    for n in range(4):
        say(f"Parcel number {n} came")
    assert [row["cursor"] for row in rows(workspace)] == [1, 4, 5] and rows(workspace)[0]["k"] == 1


def test_the_newest_rows_stay_whatever_the_order_of_import(memctl, workspace):
    for day in (5, 1, 4, 2, 3):
        say(f"Parcel number {day} came", at=f"2026-03-0{day}T12:00:00+00:00")
    memctl("compact-history", "--keep", 2, "--no-llm")
    assert [row["content"] for row in rows(workspace)] == [f"- User: Parcel number {day} came" for day in (5, 4)]


def test_a_rejected_fact_is_in_no_digest(memctl, model):
    false, true = "The otter was sold to a circus", "The vole was adopted by the zoo"
    facts = [{"text": false, "quote": "the otter be sold to a circus"}, {"text": true, "quote": true}]
    model.reply({"facts": facts})
    model.answer = lambda system, user: review(user, {false: {"op": "reject"}})
    memctl("consolidate", write_chat("Could the otter be sold to a circus?", true))
    memctl("dream")
    [digest] = memctl("compact-history", "--keep", 0, "--no-llm", "--json").json["digests"]
    assert digest["content"] == f"- {true}"
