"""Two clients' projects go through every way into memory, and neither's words come out of any way for the other.

They talk of the same things in the same words, so that only a boundary keeps them apart. Each text has its project's
marker, followed by the name of the way that it came in.
"""

import json
import random
import re
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

from agent_log import AgentLog
from conftest import git, run_memctl
from mcp.server.mcpserver.exceptions import ToolError
from scenes import MEMORY, append, files_holding, honest, is_in_git, proposing

from memctl.integrations import chat_hook
from memctl.integrations.background import _store
from memctl.mcp_server import Tools

QUESTIONS = ("how do we release the portal?", "why did we move the staging port?", "what did we do yesterday?")
ERROR = "error: unknown flag: --stage"


@dataclass
class Client:
    marker: str
    folder: Path
    machine: Path

    def memctl(self, *args, stdin=""):
        with chdir(self.folder):
            result = run_memctl("-w", self.machine, *args, stdin=stdin)
        assert result.code in (0, 3), result.err
        return result.out

    def hook(self, name, **fields):
        return self.memctl("hook", stdin=json.dumps({"hook_event_name": name, "cwd": str(self.folder), **fields}))

    def tool(self, name, *args, **options):
        with chdir(self.folder), suppress(ToolError):
            return getattr(Tools(self.machine, "."), name)(*args, **options)
        return ""

    def log(self, days_ago=1):
        log = AgentLog(self.machine.parent, days_ago=days_ago)
        log.cwd = str(self.folder)
        return log


def chats(client, _):
    """With a direction, a pitfall, a command and a decision that recur, and one chat old enough for a digest."""
    word = f"{client.marker}chat"
    for days_ago in (1, 2, 70):
        log = client.log(days_ago).ask(f"Release the portal, and move the staging port for {word}")
        log.run(f"deploy --stage {word}", ERROR, failed=True).run(f"deploy --env {word}", "deployed")
        log.edit("ports.py").say(f"I moved the staging port to suit {word}.")
        log.ask(f"No, never release the portal without telling {word}. Keep that in ports.py on purpose.")
        log.edit("ports.py").run(f"make test-{word}", "3 passed").plan([], [f"Tell {word}"]).say(f"Told {word}.")
        client.memctl("consolidate", "--no-llm", log.path)


def hooked_chat(client, _):
    log = client.log().ask(f"Why is the staging port of {client.marker}hook shut?").say("It is open again.")
    client.hook("Stop", session_id=log.session, transcript_path=str(log.path))


def notes(client, _):
    """Stored with no project at first, which is then put right."""
    (path := client.machine.parent / f"{client.marker}.md").write_text(f"We release the portal to {client.marker}note.")
    client.memctl("consolidate", "--no-llm", path)
    client.memctl("consolidate", "--no-llm", path, "--project", ".")


def remembered(client, _):
    word = f"{client.marker}fact"
    client.memctl("remember", "The staging port is 6543", "--project", ".")
    client.memctl("remember", f"The staging port moved for {word}", "--project", ".", "--replaces", "port is 6543")
    client.memctl("remember", f"Ask {word} first (before: deploy) (when: ports.py, release)", "--project", ".")
    client.memctl("remember", f"The staging port moved for {word}", "--tag", "personal")


def remembered_by_an_agent(client, _):
    assert client.tool("remember", f"The portal is released by {client.marker}agent")


def instructions(client, _):
    (path := client.folder / "CLAUDE.md").write_text(f"- Release the portal with {client.marker}file\n")
    client.memctl("remember", "--file", path)
    append(path, f"- The staging port is that of {client.marker}followed")
    client.memctl("consolidate", "--no-llm")


def auto_memory(client, _):
    folder = Path.home() / ".claude/projects" / re.sub(r"\W|_", "-", str(client.folder)) / "memory"
    folder.mkdir(parents=True)
    (folder / "port.md").write_text(f"---\ntype: project\n---\nThe staging port is {client.marker}auto's.\n")
    client.memctl("remember", "--file", folder)


def written_by_hand(client, _):
    name = json.loads(client.memctl("remember", f"Be kind to {client.marker}", "--project", ".", "--json"))["project"]
    path, word = client.machine / MEMORY, f"{client.marker}hand"
    section = (
        f"## {name}\n\nThe portal is {word}'s.\n\n1. Release it to {word}\n2. Tell {word}\n\n- Never rush {word}\n"
    )
    path.write_text(path.read_text().replace(f"## {name}\n", section))


def dreamed(client, model):
    word = f"{client.marker}skill"
    quote = f"Save this as a skill: to release the portal, run make bundle, then run scp bundle.tgz {word}:/srv."
    body = f"1. Run `make bundle`\n2. Run `scp bundle.tgz {word}:/srv`"
    skill = {"name": "release-portal", "description": f"Release the portal to {word}", "body": body, "quote": quote}
    model.answer = honest
    client.memctl("dream")
    client.memctl("consolidate", "--no-llm", client.log().ask(quote).say("Saved.").path)
    model.answer = proposing(skills=[skill])
    client.memctl("dream")
    model.answer = honest


def tidied(client, _):
    client.memctl("dream", "--no-llm")
    client.memctl("compact-history", "--keep", "1")


WAYS_IN = (
    chats, hooked_chat, notes, remembered, remembered_by_an_agent,
    instructions, auto_memory, written_by_hand, dreamed, tidied,
)  # fmt: skip


def ways_out(client, others_ids):
    """Yield the name of each way out of memory, with what it gives in a client's folder."""
    yield "start", client.hook("SessionStart", source="startup")
    yield "compaction", client.hook("SessionStart", source="compact")
    yield "subagent", client.hook("SubagentStart", agent_id="a1")
    deploy = {"tool_name": "Bash", "tool_input": {"command": "deploy --stage now"}}
    yield "call", client.hook("PreToolUse", **deploy)
    yield "failure", client.hook("PostToolUseFailure", **deploy, error=f"Exit code 1\n{ERROR}")
    yield "file", client.hook("PostToolUse", tool_name="Read", tool_input={"file_path": f"{client.folder}/ports.py"})
    yield "tools", client.tool("pack", budget=9000) + client.tool("search", limit=50) + client.tool("why", "ports.py")
    yield "similar", client.tool("remember", "The staging port moved", project="")
    for question in (*QUESTIONS, ERROR):
        yield "prompt", client.hook("UserPromptSubmit", prompt=question)
        yield "tools", client.tool("pack", question, 9000, "") + client.tool("search", question, 50)
    yield "why", client.tool("why", "staging port moved") + client.tool("why", "Never rush")
    for id in others_ids:
        yield "by id", client.tool("show", id) + client.tool("why", id)
    if client.marker:
        yield "briefing", client.memctl("pack", "--project", ".", "--json")
        yield "summary", client.memctl("pack", QUESTIONS[0], "--project", ".", "--summarize", "--budget", "300")
        yield "history", client.memctl("pack", QUESTIONS[1], "--project", ".", "--as-of", "2999-01-01")
        yield "into", client.memctl("pack", "--project", ".", "--into", "AGENTS.md", "--json")


def make_clients(chance, tmp_path, machines):
    name, clients = chance.choice(["api", "api", "{}-portal"]), []
    for owner, marker, machine in zip(("alder", "birch"), ("quokka", "narwhal"), machines, strict=True):
        (folder := tmp_path / owner / name.format(owner)).mkdir(parents=True)
        if kind := chance.choice(["remote", "remote", "local", ""]):
            git(folder, "init", "-q")
            git(folder, "commit", "-q", "--allow-empty", "-m", owner)
        if kind == "remote":
            git(folder, "remote", "add", "origin", f"https://example.com/{owner}/{folder.name}.git")
        clients.append(Client(marker, folder, machine))
    return clients


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(40 if metafunc.config.getoption("--thorough") else 2))


def test_neither_projects_words_come_out_for_the_other(seed, workspace, home, model, tmp_path, monkeypatch):
    monkeypatch.setattr(chat_hook, "TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(chat_hook, "store_in_background", lambda at, log="", timeout=0: _store(str(at.root), log))
    chance, model.answer, laptop = random.Random(seed), honest, tmp_path / "laptop"
    if has_two := seed % 2:
        git(tmp_path, "init", "-q", "--bare", "remote.git")
        run_memctl("sync", tmp_path / "remote.git")
        run_memctl("-w", laptop, "init", "--clone", tmp_path / "remote.git")
    clients = make_clients(chance, tmp_path, [workspace, laptop if has_two else workspace])
    steps = [(way, client) for way in WAYS_IN for client in clients]
    first_sync = chance.randint(0, len(steps))

    for number, (way, client) in enumerate(chance.sample(steps, len(steps))):
        way(client, model)
        if has_two and number >= first_sync and chance.random() < 0.3:
            client.memctl("sync")
    for client in [*clients, clients[0]] if has_two else []:
        client.memctl("sync")

    for client, other in (clients, clients[::-1]):
        client.machine = chance.choice([workspace, laptop]) if has_two else workspace
        hits = json.loads(client.memctl("search", "portal staging port", "--limit", "60", "--json"))
        ids = list({hit["kind"]: hit["id"] for hit in hits if other.marker in hit["text"]}.values())
        given = list(ways_out(client, ids))
        assert [(way, found) for way, text in given if (found := re.findall(rf"{other.marker}\w*", text))] == []
        own = set(re.findall(rf"{client.marker}(\w+)", "".join(text for _, text in given)))
        assert own >= {"chat", "hook", "note", "fact", "agent", "file", "auto", "hand", "skill"}
    at_home = ways_out(Client("", home, workspace), ids)
    assert [(way, found) for way, text in at_home if (found := re.findall(r"(?:quokka|narwhal)\w*", text))] == []
    prompts = [json.dumps(request.body) for request in model.requests]
    assert not [prompt for prompt in prompts if "quokka" in prompt and "narwhal" in prompt]

    gone, machine = clients[0], clients[0].machine
    gone.memctl("forget", "--project", ".", "--purge", "--yes")
    assert files_holding(machine, gone.marker) == files_holding(machine, "alder") == []
    assert not is_in_git(machine, gone.marker) and not is_in_git(machine, "alder")
    assert files_holding(machine, "narwhalchat")
