"""Reading a record in its surroundings, and tracing a fact to its source."""

from scenes import (
    dream_with,
    records,
    say,
)

PORT, NEW_PORT = "Staging listens on port 6543", "Staging listens on port 7000"


def test_why_leads_from_a_line_to_the_whole_message(memctl, model):
    chat = say(f"One more thing. {PORT}")
    fact = {"text": PORT, "quote": PORT}
    [change] = dream_with(model, {"op": "add", "file": "MEMORY.md", **fact}, facts=[fact]).json["changes"]
    shown = memctl("why", "port 6543").out
    for part in (PORT, change[:9], "entry e", f"One more thing. {PORT}", "2026-03-01", "user", chat.name):
        assert part in shown


def test_why_names_the_candidates_when_words_fit_several(memctl):
    memctl("remember", PORT)
    memctl("remember", NEW_PORT)
    result = memctl("why", "staging")
    assert result.code == 1 and PORT in result.err and NEW_PORT in result.err


def test_show_gives_a_message_among_its_neighbours(memctl, workspace):
    say(*(f"Step [bold]{n}[/bold] of the plan" for n in range(9)))
    middle = records(workspace, "transcripts")[4]["id"]
    shown = memctl("show", middle[:8], "--context", 1)
    assert [n for n in range(9) if f"[bold]{n}[/bold]" in shown.out] == [3, 4, 5]
    assert memctl("show", "m00000000").code == 1
