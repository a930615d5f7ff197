"""Every test gets a scratch home and a clean environment. `memctl` runs the real entry point in this process."""

import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from fake_model import model  # noqa: F401
from hooked_chat import chat  # noqa: F401
from hypothesis import HealthCheck, settings

from memctl.__main__ import main

SHARED = Path(__file__).resolve().parents[2] / "shared"
_KEPT = ("PATH", "LANG", "LC_", "TMPDIR", "SSL_CERT_", "REQUESTS_CA_", "HF_HUB_", "PYTEST_", "SYSTEMROOT")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the fault and property suites at full size")
    parser.addoption("--sequences", default="1-2,479,669", help="the seeds of the two-machine sequences to run")
    parser.addoption(
        "--kills", type=int, default=1001, help="with --thorough, how many kills to make at random moments, in all"
    )
    parser.addoption("--repin", action="store_true", help="write the files in tests/pinned afresh")
    parser.addoption("--nanobot-python", help="a Python that has nanobot-ai, to write beside us")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_memctl(*args, stdin=""):
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    streams = {name: io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="") for name in ("stdout", "stderr")}
    code = 0
    with patch.multiple(
        sys, argv=["memctl", *map(str, args)], stdin=io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), **streams
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Result(code, *(stream.detach().getvalue().decode() for stream in streams.values()))


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", "-C", folder, *identity, *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def move_home(monkeypatch, parent):
    for name in [name for name in os.environ if not name.startswith(_KEPT)]:
        monkeypatch.delenv(name)
    folder = parent / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / ".local" / "share"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(parent)
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return move_home(monkeypatch, tmp_path)


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    """Made once, since copying it takes a tenth of the time of `init`."""
    parent = tmp_path_factory.mktemp("new")
    with pytest.MonkeyPatch.context() as monkeypatch:
        move_home(monkeypatch, parent)
        result = run_memctl("-w", "workspace", "init")
    assert result.code == 0, result.err
    return parent / "workspace"


@pytest.fixture
def workspace(new_workspace, home, tmp_path, monkeypatch):
    root = shutil.copytree(new_workspace, tmp_path / "workspace")
    monkeypatch.setenv("MEMCTL_WORKSPACE", str(root))
    return root


@pytest.fixture
def memctl(workspace):
    return run_memctl


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


@pytest.fixture
def shared():
    """The folder of public sample data, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the sample data is not beside this checkout")
    return SHARED
