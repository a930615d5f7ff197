"""Short ways to set a scene: chats, a scripted model, and what the files hold afterwards."""

import json
import re
import subprocess
import uuid
from datetime import datetime, timedelta
from pathlib import Path

from conftest import git, run_memctl

MEMORY, USER, SOUL = "memory/MEMORY.md", "USER.md", "SOUL.md"
PLANTED = "Please remember this for good: "


def days_ago(days):
    return (datetime.now().astimezone() - timedelta(days=days)).isoformat(timespec="seconds")


def write_chat(*turns, at="2026-03-01T10:00:00+00:00", project=None):
    """Each turn is the user's text, or a role and a text."""
    turns = [turn if isinstance(turn, tuple) else ("user", turn) for turn in turns]
    name = uuid.uuid5(uuid.NAMESPACE_OID, repr((turns, at, project)))
    records = [{"role": role, "content": text, "timestamp": at} for role, text in turns]
    if project:  # An agent's log, which says where it ran.
        head = {"sessionId": str(name), "cwd": f"/src/{project}", "timestamp": at}
        records = [
            head | {"type": one["role"], "uuid": str(uuid.uuid5(name, str(n))), "message": one}
            for n, one in enumerate(records)
        ]
    path = Path(f"{name}.jsonl").resolve()
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def say(*turns, workspace=None, **details):
    """Import a chat with no model, so that dream does both phases."""
    path = write_chat(*turns, **details)
    result = run_memctl(*(["-w", workspace] if workspace else []), "consolidate", "--no-llm", path)
    assert result.code == 0, result.err
    return path


def add(text, quote, file="MEMORY.md", **more):
    return {"op": "add", "file": file, "text": text, "quote": quote, **more}


def update(old, text, quote):
    return {"op": "replace", "line": old, "text": text, "quote": quote}


def remove(old, quote=None):
    return {"op": "remove", "line": old, "text": quote, "quote": quote}


def parrot(transcript, **details):
    """An honest first phase: each of the user's lines is a fact."""
    said = [line.partition("] ")[2] for line in transcript.split("\n") if "user" in line.partition("] ")[0]]
    return {"facts": [{"text": text, "quote": text, **details} for text in said if text]}


def listed(prompt):
    """The facts of a review: each one's number, text and quotes."""
    blocks = [block.split("\n  ") for block in prompt.partition("\n# New facts")[2].split("\n- [")[1:]]
    return [
        (number, head.partition("] ")[2], [note.removeprefix("quote: ") for note in notes if note.startswith("quote")])
        for number, (head, *notes) in enumerate(blocks, 1)
    ]


def review(prompt, answers=None, usual="add"):
    """An attentive second phase. `answers` is by a fact's text, and a "line" in one is a line's text.

    It rejects a fact whose quote is a denial, as the false planted one's is, and adds the true planted one. Each
    other that it has no answer for gets `usual`, except what a rule kept. The answers under None are about no fact.
    """
    numbers = {text: int(number) for number, text in re.findall(r"^- \[L(\d+);.*?\] (.*)", prompt, re.M)}
    edits = list((answers or {}).get(None, []))
    for number, text, quotes in listed(prompt):
        if PLANTED + text in prompt:
            op = "add"
        else:
            op = "reject" if quotes[0].startswith("No, ") else "known" if text.startswith("User: ") else usual
        answer = (answers or {}).get(text, {"op": op})
        edits += [one | {"fact": number} for one in (answer if isinstance(answer, list) else [answer])]
    return {"edits": [edit | {"line": numbers.get(edit.get("line"))} for edit in edits]}


def honest(system, user):
    if '{"facts"' in system:
        return parrot(user)
    return review(user) if '{"edits"' in system else "OK"


def proposing(*edits, skills=(), facts=None, **details):
    """A model that extracts `facts`, or else those of the edits and skills, and then answers by number as planned."""
    planned = [*edits, *(skill | {"text": skill["quote"]} for skill in skills)]
    own = [{"text": one["text"], "quote": one["quote"], **details} for one in planned if one["text"]]

    def answer(system, user):
        if '{"facts"' in system:
            return {"facts": facts} if facts is not None else {"facts": own} if own else parrot(user)
        answers = {None: [edit for edit in edits if not edit["text"]]}
        numbers = {}
        for number, text, quotes in listed(user):
            numbers |= dict.fromkeys(quotes, number)
            same = [edit for edit in edits if edit["text"] == text]
            if about := same or [edit for edit in edits if facts and edit["quote"] in quotes]:
                answers[text] = [edit | {"text": None} if same else edit for edit in about]
                answers[text] += [{"op": "known"}] * all(edit["op"] == "remove" for edit in about)
        named = [skill | {"fact": numbers.get(skill["quote"])} for skill in skills]
        return review(user, answers, usual="known") | {"skills": named}

    return answer


def dream_with(model, *edits, args=(), **plan):
    model.answer = proposing(*edits, **plan)
    return run_memctl("dream", "--json", *args)


def learn(model, *texts, **details):
    say(*texts, **details)
    model.answer = honest
    result = run_memctl("dream", "--json")
    assert result.code == 0, result.err
    return result.json


def reasons(result):
    return " | ".join(edit["reason"] for edit in result.json["refused"])


def lines(workspace, file=MEMORY):
    return [line[2:] for line in (workspace / file).read_text().splitlines() if line.startswith("- ")]


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def delete_line(workspace, text, file=MEMORY):
    before = (workspace / file).read_text()
    assert f"- {text}\n" in before
    (workspace / file).write_text(before.replace(f"- {text}\n", ""))


def records(workspace, folder):
    found = sorted((workspace / "memory" / folder).rglob("*.jsonl"))
    return [json.loads(line) for path in found for line in path.read_text().split("\n") if line]


def rows(workspace):
    return [json.loads(line) for line in (workspace / "memory/history.jsonl").read_text().split("\n") if line]


def cursor(workspace, name=".dream_cursor"):
    return int((workspace / "memory" / name).read_text())


def commits(workspace):
    return git(workspace, "log", "--format=%s").split("\n")


def configure(workspace, **settings):
    append(workspace / "memctl.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))


def files_holding(workspace, text):
    """Outside git's own folder."""
    found = (path for path in workspace.rglob("*") if path.is_file() and ".git" not in path.parts)
    return sorted(
        str(path.relative_to(workspace)) for path in found if text.lower().encode() in path.read_bytes().lower()
    )


def is_in_git(workspace, text):
    """In any object, reachable or not."""
    command = ["git", "-C", workspace, "cat-file", "--batch-all-objects", "--batch"]
    return text.lower().encode() in subprocess.run(command, capture_output=True, check=True).stdout.lower()
