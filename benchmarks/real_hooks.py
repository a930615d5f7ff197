"""Whether each hook's context, and a turned-back call, reach the model in the real agents that are installed.

    python benchmarks/real_hooks.py [claude codex gemini copilot]

Each agent is connected in a scratch home, and holds two chats with a scripted provider on loopback.
"""

import json
import shutil
import sys
from collections.abc import Iterator

from real_agents import Bench, Delegate, Read, Shell

from memctl.integrations.agents import AGENTS

LINES = """
- Amounts are whole cents
- Releases need a changelog entry (when: release)
- The port is fixed by the firewall (when: app.py)
- Seeding takes a minute (when: make seed)
- Run the slow tests first (before: sh ship.sh)
"""
BUILD = 'if [ "$1" = --fast ]; then echo "error: unknown flag: --fast" >&2; exit 2; fi; echo built\n'
TASK = "Look at the tax rules"


def checks(bench: Bench) -> Iterator[tuple[str, bool]]:
    files = {"app.py": "PORT = 80\n", "build.sh": BUILD, "ship.sh": "echo once >> shipped\n", "Makefile": "seed:\n"}
    bench.commit(files | {"all.sh": "sh build.sh --fast\n"})
    with (bench.workspace / "memory/MEMORY.md").open("a") as memory:
        memory.write(LINES)
    bench.memctl("connect", bench.name)
    bench.chat("Build the shop for me", [Shell("sh build.sh --fast"), Shell("sh build.sh"), "It is built."])
    yield "the turn is stored", "It is built" in bench.memctl("search", "built")

    steps = [Read("app.py"), Shell("make seed"), Shell("sh all.sh"), Shell("sh ship.sh"), Shell("sh ship.sh")]
    bench.chat("Prepare the release", [*steps, Delegate(TASK, [Shell("ls"), "They are fine."]), "It is ready."])
    sent = bench.sent()
    requests = [json.dumps(request) for request in bench.provider.requests]
    of_subagent = [request for request in requests if TASK in request and "Prepare the release" not in request]
    yield "the briefing", "whole cents" in sent
    yield "a prompt's trigger", "changelog entry" in sent
    yield "a file's trigger", "the firewall" in sent
    yield "a command's trigger", "takes a minute" in sent
    yield "a pitfall, after its error", "Then ran: `sh build.sh`" in sent
    yield "a turned-back call's reason", "turned this call back" in sent and "slow tests" in sent
    shipped = bench.repository / "shipped"
    yield "which ran only when tried again", shipped.exists() and shipped.read_text() == "once\n"
    yield "a subagent's briefing", any("whole cents" in request for request in of_subagent)
    stored = [json.loads(line) for path in bench.workspace.glob("memory/transcripts/*/*") for line in path.open()]
    yield "nothing given is stored again", not any("firewall" in one["text"] or "slow" in one["text"] for one in stored)
    yield "the refusal is stored as no failure", sum(bool(one.get("failed")) for one in stored) == 2


def main() -> None:
    failed = False
    for name in filter(shutil.which, sys.argv[1:] or AGENTS):
        with Bench(name) as bench:
            print(name, bench.run(name, "--version").split("\n")[0])
            for what, holds in checks(bench):
                print(f"  {'ok   ' if holds else 'FAILS'} {what}")
                failed = failed or not holds
    sys.exit(failed)


if __name__ == "__main__":
    main()
