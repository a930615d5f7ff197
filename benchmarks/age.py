"""What a turn, a prompt and a write cost as logs and workspaces grow. Each figure is a ratio of times in one run.

    python benchmarks/age.py DATA [hook moments pack log old growth purge dream bulk] [--against PATH_OF_ANOTHER_MEMCTL]

Whole processes take turns, and their medians are compared. DATA/cases has the generators of logs and old workspaces.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

RUNS = 15
PROMPT = "why does the lint step fail on the evaluation route?"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*command: object, stdin: str = "") -> Cost:
    """Run a command. Its peak memory includes that of the children that it waited for."""
    start, words = time.perf_counter(), list(map(str, command))
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        process.stdin.write(stdin.encode())
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(words)}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def compare(name: str, ours: Callable[[], Cost], other: Callable[[], Cost], runs: int = RUNS) -> None:
    first, second = zip(*((ours(), other()) for _ in range(runs)), strict=True)
    one, two = (statistics.median(cost.seconds for cost in costs) for costs in (first, second))
    peak = max(cost.megabytes for cost in first)
    print(f"{name:58}{one / two:6.2f}×   {one:7.3f} s against {two:7.3f} s, {peak:4.0f} MB", flush=True)


class Benchmarks:
    def __init__(self, data: Path, scratch: Path, against: str | None) -> None:
        self.data, self.scratch, self.against, self.numbers = data, scratch, against, count()
        self.logs = sorted((data / "data" / "coding").glob("*/logs"))

    def hook(self) -> None:
        workspace = self._workspace(*self.logs)
        folder = next(json.loads(line)["cwd"] for line in next(self.logs[0].iterdir()).open() if '"cwd"' in line)

        def prompt() -> Cost:  # A new chat each time, or the hook would have nothing left to give.
            return self._event(
                workspace, "UserPromptSubmit", session_id=str(next(self.numbers)), cwd=folder, prompt=PROMPT
            )

        compare("The per-prompt hook, against hello.py", prompt, self._hello, 3 * RUNS)

    def moments(self) -> None:
        logs = sorted((self.data / "data" / "series").glob("*/logs/*"))
        folder = next(json.loads(line)["cwd"] for line in logs[0].open() if '"cwd"' in line)
        large, small = self._with_triggers(logs, 1000), self._with_triggers(logs[::10], 100)
        call = {"tool_name": "Bash", "tool_input": {"command": "ls src"}, "tool_response": {"stdout": "app.py\n" * 30}}

        def send(workspace: Path, name: str, **fields: object) -> Callable[[], Cost]:
            return lambda: self._event(workspace, name, session_id=str(next(self.numbers)), cwd=folder, **fields)

        def start() -> Cost:
            cost = send(large, "SessionStart", source="startup")()
            time.sleep(1)  # Its process in the background would slow what is timed next.
            return cost

        quiet = send(large, "PostToolUse", **call)
        compare("A tool's hook with nothing to say, against hello.py", quiet, self._hello, 3 * RUNS)
        compare("The same, against a tenth of the chats and lines", quiet, send(small, "PostToolUse", **call), 3 * RUNS)
        compare("The briefing, against hello.py", start, self._hello)

    def _with_triggers(self, logs: list[Path], lines: int) -> Path:
        workspace = self._workspace(*logs)
        with (workspace / "memory" / "MEMORY.md").open("a") as memory:
            memory.writelines(f"- Job {n} needs the spare key (when: make job{n}, jobs/{n}/)\n" for n in range(lines))
        self._remember(workspace)
        return workspace

    def pack(self) -> None:
        workspace = self._workspace(*self.logs)
        compare("pack, against hello.py", lambda: run("memctl", "-w", workspace, "pack", PROMPT), self._hello, 3 * RUNS)
        if self.against:
            theirs = self.scratch / "theirs"
            run(self.against, "-w", theirs, "init")
            run(self.against, "-w", theirs, "consolidate", "--no-llm", *self.logs)
            compare(
                "Their pack, likewise", lambda: run(self.against, "-w", theirs, "pack", PROMPT), self._hello, 3 * RUNS
            )

    def log(self) -> None:
        long, short = (self._turns(self._workspace(), before) for before in (1000, 20))
        compare("A turn in a 100 MB log, against a 2 MB one", long, short)

    def old(self) -> None:
        old, young = self._aged(20_000, 5000, 27_500), self._aged(2000, 500, 2750)
        compare("A turn in an old workspace, against one a tenth its age", self._turns(old), self._turns(young))
        compare("remember, likewise", lambda: self._remember(old), lambda: self._remember(young))

    def growth(self) -> None:
        workspace = self._aged(4000, 20, 0)
        turn, sizes = self._turns(workspace), []
        for _ in range(501):
            turn()
            with FileLock(workspace / ".memctl" / "write.lock"):
                sizes.append(int(subprocess.check_output(["du", "-sk", workspace / ".git"]).split()[0]))
        final, peak = ((size - sizes[0]) / 500 for size in (sizes[-1], max(sizes)))
        print(f".git grew by {final:.1f} KB a turn, or by {peak:.1f} KB if its largest size is taken")

    def purge(self) -> None:
        def purge(turns: int) -> Cost:
            workspace = self._aged(turns, 20, 0, "real")
            run("memctl", "-w", workspace, "remember", "The vault code is zebra-991")
            return run("memctl", "-w", workspace, "forget", "zebra-991", "--yes", "--purge")

        compare("forget --purge after 2,000 turns, against 200", lambda: purge(2000), lambda: purge(200), 3)

    def dream(self) -> None:
        def dream(chats: int) -> Cost:
            draw, path = random.Random(chats), self.scratch / "statements.jsonl"
            words = ["".join(draw.choices("bcdfglmnprstaeiou", k=7)) for _ in range(900)]
            texts = (f"Remember that {' '.join(draw.choices(words, k=7))}." for _ in range(chats))
            rows = ({"role": "user", "session_id": str(n), "content": text} for n, text in enumerate(texts))
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            return run("memctl", "-w", self._workspace(path), "dream", "--no-llm")

        compare("dream --no-llm on 5,000 statements, against 500", lambda: dream(5000), lambda: dream(500), 3)

    def bulk(self) -> None:
        generated = self.scratch / "generated"
        generated.mkdir()
        for number in range(100):
            run(
                sys.executable,
                self.data / "cases" / "cclog.py",
                generated / f"{number}.jsonl",
                number,
                "/src/app",
                0,
                25,
                4,
            )
        for name, logs in (("real logs", self.logs), ("100 generated logs", [generated])):
            ours, theirs = (
                lambda program=one, logs=logs: self._import(program, logs) for one in ("memctl", self.against)
            )
            compare(f"consolidate --no-llm of {name}: theirs, against ours", theirs, ours, 3)

    def _import(self, program: str, logs: list[Path]) -> Cost:
        workspace = self.scratch / f"workspace-{next(self.numbers)}"
        run(program, "-w", workspace, "init")
        return run(program, "-w", workspace, "consolidate", "--no-llm", *logs)

    def _hello(self) -> Cost:
        return run(sys.executable, self.data / "tools" / "hello.py", "word")

    def _workspace(self, *logs: Path) -> Path:
        workspace = self.scratch / f"workspace-{next(self.numbers)}"
        run("memctl", "-w", workspace, "init")
        if logs:
            run("memctl", "-w", workspace, "consolidate", "--no-llm", *logs)
        return workspace

    def _aged(self, *history: object) -> Path:
        workspace = self._workspace()
        run(sys.executable, self.data / "cases" / "age.py", workspace, *history)
        self._remember(workspace)  # This builds the index.
        return workspace

    def _remember(self, workspace: Path) -> Cost:
        return run("memctl", "-w", workspace, "remember", f"Shelf {next(self.numbers)} holds the spare cones")

    def _turns(self, workspace: Path, before: int = 1) -> Callable[[], Cost]:
        """Store a log of so many turns, and return a function that adds one more and times the hook."""
        session, numbers = str(next(self.numbers)), count(before)
        log = self.scratch / f"{session}.jsonl"

        def add(first: int, turns: int) -> None:
            run(sys.executable, self.data / "cases" / "cclog.py", log, session, "/src/app", first, turns, 24)

        def turn() -> Cost:
            add(next(numbers), 1)
            return self._event(workspace, "Stop", session_id=session, transcript_path=str(log), cwd="/src/app")

        add(0, before)
        run("memctl", "-w", workspace, "consolidate", "--no-llm", log)
        return turn

    def _event(self, workspace: Path, name: str, **fields: object) -> Cost:
        command = (sys.executable, "-P", "-m", "memctl", "-w", workspace, "hook", "claude")
        return run(*command, stdin=json.dumps({"hook_event_name": name, **fields}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "names", nargs="*", default=["hook", "moments", "pack", "log", "old", "growth", "purge", "dream"]
    )
    parser.add_argument("--against", help="the memctl that `pack` and `bulk` compare with")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ |= {"HOME": scratch, "XDG_CONFIG_HOME": scratch}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        benchmarks = Benchmarks(arguments.data.resolve(), Path(scratch), arguments.against)
        for name in arguments.names:
            getattr(benchmarks, name)()


if __name__ == "__main__":
    main()
