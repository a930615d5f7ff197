"""The files from which agents take their instructions: where each one applies, and which agents load it themselves."""

import re
from contextlib import suppress
from os.path import realpath
from pathlib import Path

# A file's name below the folder that it is for. Each agent but Cursor was seen to load these.
_LOADED_BY = {
    r"\.claude/CLAUDE\.md|CLAUDE\.local\.md": ("claude",),
    r"\.claude/rules/.+": ("claude", "copilot"),
    r"\.github/(?:copilot-instructions\.md|instructions/.+)": ("copilot",),
    r"\.cursorrules|\.cursor/rules/.+": ("cursor",),
    r"CLAUDE\.md": ("claude", "copilot"),
    r"AGENTS\.md": ("codex", "copilot", "cursor", "opencode"),
    r"GEMINI\.md": ("copilot", "gemini"),
}
_IN_PLACE_OF = {"AGENTS.md": ("claude", "CLAUDE.md"), "CLAUDE.md": ("opencode", "AGENTS.md")}  # If that is missing.
_IMPORTING = {"CLAUDE.md": "claude", ".claude/CLAUDE.md": "claude", "GEMINI.md": "gemini"}
_ANY = re.compile(rf"(?i)/(?:{'|'.join(_LOADED_BY)})\Z")


def instructed_folder(path: Path) -> Path | None:
    """Find the folder that an instruction file is for. Any other file has none."""
    found = _ANY.search(path.as_posix())
    return Path(path.as_posix()[: found.start()] or "/") if found else None


def loading_agents(path: Path, top: Path) -> list[str]:
    """List the agents that load a project's file when they are started in `top`: by its name, a link or an import."""
    folder, real = instructed_folder(path) or top, realpath(path)
    links = (folder / name for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"))
    names = {path.relative_to(folder).as_posix(), *(link.name for link in links if realpath(link) == real)}
    agents = {one for form, ones in _LOADED_BY.items() for name in names if re.fullmatch(form, name) for one in ones}
    for agent, preferred in (_IN_PLACE_OF[name] for name in names if name in _IN_PLACE_OF):
        if not (folder / preferred).exists() and not (top / preferred).exists():
            agents.add(agent)
    agents |= {agent for name, agent in _IMPORTING.items() if real in _imports(folder / name)}
    # Codex does not look below the folder in which it was started.
    return sorted(agents if folder == top else agents - {"codex"})


def _imports(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        return [realpath(path.parent / name) for name in re.findall(r"(?<!\S)@([\w./-]*\w)", text)]
    return []
