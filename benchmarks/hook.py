"""The per-prompt hook against an empty Typer command, as whole processes, taking turns.

python benchmarks/hook.py CHATS "a question that the chats answer" [--runs 40]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memctl.integrations.program import memctl_command

EMPTY_TYPER_COMMAND = "import sqlite3, typer\ndef main(word: str): print(word)\ntyper.run(main)"


def timed(command: list[str], stdin: str) -> tuple[float, float]:
    """Wall and CPU milliseconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if not run.stdout:
        sys.exit(f"The hook added nothing, so it did too little to measure. Ask something else. {run.stderr}")
    return 1000 * wall, 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def measure(root: Path, prompt: str, runs: int) -> dict[str, list[tuple[float, float]]]:
    samples: dict[str, list[tuple[float, float]]] = {"hook": [], "empty Typer": []}
    for run in range(runs):
        # A new chat each time, or the hook would have nothing left to give.
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(run), "cwd": str(root), "prompt": prompt}
        samples["hook"].append(timed(memctl_command(root, "hook"), json.dumps(event)))
        samples["empty Typer"].append(timed([sys.executable, "-c", EMPTY_TYPER_COMMAND, "x"], ""))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", help="anything that `memctl consolidate` reads")
    parser.add_argument("prompt")
    parser.add_argument("--runs", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        root = Path(scratch, "workspace")
        subprocess.run(memctl_command(root, "init"), check=True, stdout=subprocess.DEVNULL)
        subprocess.run(memctl_command(root, "consolidate", "--no-llm", arguments.chats), check=True)
        samples = measure(root, arguments.prompt, arguments.runs)
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in samples.items()
    }
    for name, (wall, cpu) in medians.items():
        print(f"{name:12} {wall:6.0f} ms wall {cpu:6.0f} ms CPU")
    wall, cpu = (ours / floor for ours, floor in zip(*medians.values(), strict=True))
    print(f"{'ratio':12} {wall:6.2f}    wall {cpu:6.2f}    CPU")


if __name__ == "__main__":
    main()
