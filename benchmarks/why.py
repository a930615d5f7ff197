"""The time of `why` against that of `pack`, in a repository of 50,000 commits.

    python benchmarks/why.py [--commits 50000]

The commits span ten years. The last sixty days have a chat each, of forty turns, and it edits the day's last file.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

FILES, CHATS, TURNS, DAY, RUNS = 2000, 60, 40, 86400, 7


def file_of(number: int) -> str:
    return f"src/part{number % FILES // 50}/file{number % FILES}.py"


def history(times: list[int]) -> str:
    """Write the commits as git fast-import takes them. Each file's first line is never changed."""
    commits = []
    for number, at in enumerate(times):
        content = f"first\nchange {number}\n"
        commits.append(
            f"commit refs/heads/main\ncommitter Dev <dev@example.com> {at} +0000\ndata <<.\nChange {number}\n.\n"
            f"M 100644 inline {file_of(number)}\ndata {len(content)}\n{content}\n"
        )
    return "".join(commits)


def write_chat(log: Path, top: Path, number: int, end: int) -> None:
    with log.open("w") as file:
        for turn in range(TURNS):
            call, edit = f"call{number}-{turn}", {"file_path": str(top / file_of(number - TURNS + 1 + turn))}
            steps = [
                ("user", f"make the handler of step {turn} retry on a timeout"),
                ("assistant", [{"type": "tool_use", "id": call, "name": "Edit", "input": edit}]),
                ("user", [{"type": "tool_result", "tool_use_id": call, "content": "Updated."}]),
                ("assistant", f"The handler of step {turn} now retries three times."),
            ]
            at = datetime.fromtimestamp(end - 10 * (TURNS - turn), UTC).isoformat()
            for place, (role, content) in enumerate(steps):
                head = {"type": role, "sessionId": log.stem, "uuid": f"{call}-{place}", "cwd": str(top)}
                print(json.dumps(head | {"timestamp": at, "message": {"role": role, "content": content}}), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commits", type=int, default=50_000)
    count = parser.parse_args().commits
    step = 3650 * DAY // count
    times = [int(time.time()) - step * (count - number) for number in range(count)]
    with TemporaryDirectory() as scratch:
        top, logs = Path(scratch, "shop").resolve(), Path(scratch, "logs")
        environment = {"PATH": os.environ["PATH"], "HOME": str(Path(scratch, "home"))}

        def run(*command: object, stdin: str = "") -> float:
            start, words = time.perf_counter(), list(map(str, command))
            subprocess.run(words, cwd=top, env=environment, input=stdin, text=True, check=True, capture_output=True)
            return time.perf_counter() - start

        top.mkdir()
        logs.mkdir()
        run("git", "init", "-b", "main")
        run("git", "fast-import", stdin=history(times))
        run("git", "reset", "--hard")
        for number in range(count - 1, 0, -max(1, DAY // step))[:CHATS]:
            write_chat(logs / f"chat{number}.jsonl", top, number, times[number])
        run("memctl", "init")
        run("memctl", "consolidate", "--no-llm", logs)
        last = file_of(count - 1)
        commands = [("pack", "--project", ".", "why does the handler retry?")]
        commands += [("why", wanted) for wanted in ("HEAD", f"HEAD~{count // 2}", f"{last}:2", f"{last}:1", last)]
        rounds = [[run("memctl", *command) for command in commands] for _ in range(RUNS)]
        medians = list(map(statistics.median, zip(*rounds, strict=True)))
        for command, seconds in zip(commands, medians, strict=True):
            print(f"{seconds * 1000:5.0f} ms  {seconds / medians[0]:4.2f}  {' '.join(command)}")


if __name__ == "__main__":
    main()
