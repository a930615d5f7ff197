"""Where agents keep their logs."""

import os
from pathlib import Path

from memctl.workspace.settings import folder_in

AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".pi", ".openclaw", ".nanobot")


def usual_places() -> list[tuple[str, Path]]:
    """Each agent's name with a folder of its logs, whether or not that exists."""
    home = Path.home()
    claude = folder_in("CLAUDE_CONFIG_DIR") or home / ".claude"
    codex = folder_in("CODEX_HOME") or home / ".codex"
    gemini = (folder_in("GEMINI_CLI_HOME") or home) / ".gemini"
    return [
        ("Claude Code", claude / "projects"),
        ("Codex CLI", codex / "sessions"),
        ("Codex CLI", codex / "archived_sessions"),
        ("Gemini CLI", gemini / "tmp"),
        ("pi", home / ".pi" / "agent" / "sessions"),
        *(("OpenClaw", folder) for folder in sorted(home.glob(".openclaw/agents/*/sessions"))),
        ("nanobot", home / ".nanobot" / "sessions"),
        ("nanobot", home / ".nanobot" / "workspace" / "sessions"),
    ]


def readable(path: str | Path) -> str:
    """With the home folder as ~."""
    text, home = str(path), str(Path.home())
    return "~" + text[len(home) :] if text.startswith(home + os.sep) else text


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on a name such as ~notes.md.
