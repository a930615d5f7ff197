"""Import a folder of logs and search once, with this memctl and with another, and give the ratio of their times.

python benchmarks/import_speed.py OTHER_MEMCTL LOGS... [--runs 2]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # With those of its workers and of git.
    megabytes: float  # Of its largest process.


def cost(program: Path, logs: list[Path]) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"HOME": scratch, "PATH": os.environ["PATH"], "MEMCTL_WORKSPACE": f"{scratch}/workspace"}
        subprocess.run([program, "init"], env=environment, stdout=subprocess.DEVNULL, check=True)
        started, uses = time.perf_counter(), []
        for arguments in (["consolidate", "--no-llm", *logs], ["search", "test"]):
            process = subprocess.Popen([program, *arguments], env=environment, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{program} {arguments[0]} failed")
            uses.append(usage)
        peak = max(usage.ru_maxrss for usage in uses) / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(time.perf_counter() - started, sum(usage.ru_utime + usage.ru_stime for usage in uses), peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="the memctl to compare with")
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=2, help="of each, in turn; the quickest counts")
    options = parser.parse_args()
    programs = (options.other, Path(sys.executable).with_name("memctl"))
    runs = [[cost(program, options.logs) for program in programs] for _ in range(options.runs)]
    other, this = map(min, zip(*runs, strict=True))
    for name, found in (("other", other), ("this", this)):
        print(f"{name}: {found.seconds:.1f} s, {found.cpu_seconds:.1f} CPU s, largest process {found.megabytes:.0f} MB")
    print(f"{other.seconds / this.seconds:.2f} times as fast, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
