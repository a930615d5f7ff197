"""Trimming history.jsonl, and digests."""

from scenes import (
    append,
    configure,
    cursor,
    honest,
    lines,
    rows,
    say,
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
