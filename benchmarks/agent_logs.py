"""Drive each real agent that is installed through a little work, and check what memctl stores of its log.

python benchmarks/agent_logs.py [claude codex gemini copilot opencode]
"""

import json
import shutil
import sys
from pathlib import Path

from real_agents import AGENTS, Bench, Delegate, Edit, Read, Shell

from memctl.records.work import turns_of

FILES = {
    "build.sh": "echo compiling; echo 'error: libglaze.so not found' >&2; exit 3\n",
    "migrate.sh": "echo 'error: the table exists already' >&2; exit 4\n",
    "src/server.py": "PORT = 80\n",
    "src/uploads.py": "MODE = 600\n",
}
PROMPT, REPORT = "move the server to port 81", "The cause is a stale umask."
DELEGATED = [
    Shell("sh migrate.sh"),
    Read("src/uploads.py"),
    Edit("src/uploads.py", "MODE = 600", "MODE = 644"),
    Shell("git commit -am 'Open the uploads'"),
    REPORT,
]
STEPS = [
    Shell("sh build.sh"),
    Read("src/server.py"),
    Edit("src/server.py", "PORT = 80", "PORT = 81"),
    Shell("git commit -am 'Move the port'"),
    Delegate("Find out why uploads cannot be read", DELEGATED),
    "The server is on port 81.",
]


def logs_of(bench: Bench) -> Path:
    """Give the home folder or, for opencode, a folder of exports."""
    if bench.name != "opencode":
        return bench.home
    folder = bench.folder / "exports"
    folder.mkdir()
    for row in json.loads(bench.run("opencode", "db", "select id from session", "--format", "json")):
        bench.run("sh", "-c", 'opencode export "$1" > "$2"', "sh", row["id"], folder / f"{row['id']}.json")
    return folder


def faults(bench: Bench) -> list[str]:
    bench.commit(FILES)
    bench.chat(PROMPT, STEPS)
    logs = logs_of(bench)
    bench.memctl("consolidate", "--no-llm", logs)
    files = sorted(bench.workspace.glob("memory/transcripts/*/*.jsonl"))
    messages = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    turns = [turn for turn in turns_of(messages) if turn.request]
    if [turn.request["text"] for turn in turns] != [PROMPT]:
        return [f"the user's words are {[turn.request['text'] for turn in turns]}"]
    (turn,) = turns
    (bench.workspace / ".memctl" / "imported.json").unlink()
    again = json.loads(bench.memctl("consolidate", "--no-llm", "--json", logs))
    comparisons = {
        "failures": (
            {run.command: run.errors for run in turn.runs if run.failed},
            {"sh build.sh": ["error: libglaze.so not found"], "sh migrate.sh": ["error: the table exists already"]},
        ),
        "edits": (turn.changed, ["src/server.py", "src/uploads.py"]),
        "commits": (
            [f"{commit['hash']} {commit['subject']}" for commit in turn.commits],
            bench.run("git", "log", "-2", "--reverse", "--format=%h %s").splitlines(),
        ),
        "reports": ([run.result["text"] for run in turn.calls if run.call.get("action") == "delegate"], [REPORT]),
        "the changes of a second reading": ((again["messages"], again["updated"]), (0, 0)),
    }
    return [f"{what} are {found}, not {wanted}" for what, (found, wanted) in comparisons.items() if found != wanted]


def main() -> int:
    names = sys.argv[1:] or [name for name in AGENTS if shutil.which(name)]
    failed = not names
    for name in names:
        with Bench(name) as bench:
            found = faults(bench)
            print(f"{name} ({bench.run(name, '--version').splitlines()[0]}): {'; '.join(found) or 'ok'}")
        failed |= bool(found)
    if not names:
        print(f"None of these is on PATH: {', '.join(AGENTS)}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
