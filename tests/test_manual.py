"""The manual's examples run and print what it shows, and it names only commands, flags and pages that exist."""

import re
import shlex
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from conftest import run_memctl

import memctl as package
from memctl.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WRITTEN_ON = "2026-12-29"  # The day whose output the pages show.
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def steps(block):
    return [step.partition("\n")[::2] for step in re.split(r"^\$ ", block, flags=re.M)[1:]]


def transcript(command):
    if re.search(r"[|<>]", command):
        done = subprocess.run(command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == 0, done.stdout
        return done.stdout
    result = run_memctl(*shlex.split(command)[1:])
    assert result.code == 0, result.err
    return result.out + result.err


def steady(text):
    """Without what differs from run to run: random ids, the clock, and where things are."""
    text = re.sub(rf"({date.today()}|{WRITTEN_ON})( \d\d:\d\d)?", "TODAY", text)
    text = re.sub(r"\bc[0-9a-f]{8}\b", "ID", text)
    return re.sub(r"(?<![\w<])[~/…][\w./-]*/(?:(?=logs/)|workspace|memctl)", "", text)


@each_page
def test_the_examples_print_what_is_shown(page, workspace, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for block in blocks(page, "console"):
        for command, shown in steps(block):
            assert steady(transcript(command)).strip() == steady(shown).strip(), command
    for code in blocks(page, "python"):
        if code.startswith("import memctl"):  # The others are fragments.
            exec(code, {})


@each_page
def test_commands_flags_and_links_exist(page):
    text = page.read_text()
    for command, rest in re.findall(r"(?:^|[`|({]|\$) ?memctl (?:-w \S+ )?([a-z][a-z-]+)([^`|\n]*)", _code(text), re.M):
        assert command in COMMANDS
        for flag in re.findall(r"(?<= )--[a-z-]+", rest):
            assert flag in run_memctl(command, "--help").out, f"memctl {command} {flag}"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def _code(text):
    fenced = re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.S | re.M)
    return "\n".join([*fenced, *re.findall(r"`memctl [^`]*`", text)])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_documented_and_its_help_has_an_example(command):
    assert f"`memctl {command}`" in (ROOT / "docs/commands.md").read_text()
    assert len(re.findall(rf"memctl (-w \S+ )?{command}\b", run_memctl(command, "--help").out)) >= 2


def test_every_public_name_is_documented():
    text = (ROOT / "docs/commands.md").read_text()
    assert all(f"`{name}`" in text and callable(getattr(package, name)) for name in package.__all__)
