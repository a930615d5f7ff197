"""How each well-known agent is run as a plain model: with no tools, no hooks and no saved session."""

import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from memctl.llm.backend import UNKNOWN_WINDOW
from memctl.workspace.settings import folder_in


@dataclass(frozen=True)
class Preset:
    bare: tuple[str, ...]  # The arguments that still mean "just ask this agent".
    flags: str
    window: int = 128_000
    files: dict[str, str] = field(default_factory=dict)  # The text of files that the flags or the variables name.
    variables: dict[str, str] = field(default_factory=dict)
    # The tokens of instructions and tools that the agent adds to each call: with our flags, and without them.
    overhead: int = 0
    full_overhead: int = 0
    more_flags: Callable[[], list[str]] = list  # Those that depend on the user's settings. They precede the last.
    hides_cut: bool = False  # It exits with 0 when the reply reaches the model's limit.

    def prepare(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        """Write the files, and return the arguments and the environment variables."""
        for name, text in self.files.items():
            (folder / name).write_text(text, encoding="utf-8")
        paths = {name: str(folder / name) for name in self.files}
        arguments = [paths.get(word, word) for word in shlex.split(self.flags)]
        arguments[-1:-1] = self.more_flags()
        return arguments, {name: paths.get(value, value) for name, value in self.variables.items()}


def _without_codex_servers() -> list[str]:
    """Turn off the user's other MCP servers too, since Codex would run their tools unasked."""
    path = (folder_in("CODEX_HOME") or Path.home() / ".codex") / "config.toml"
    try:
        servers = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("mcp_servers", {})
    except (OSError, ValueError):  # Codex has no servers then, or says what is wrong.
        servers = {}
    return [word for name in servers if name != "memctl" for word in ("-c", f"mcp_servers.{name}.enabled=false")]


_SYSTEM_PROMPT = "Follow the instructions that open the message."

PRESETS = {
    "claude": Preset(
        ("-p", "--print"),
        f"-p --tools '' --no-session-persistence --strict-mcp-config --safe-mode --system-prompt '{_SYSTEM_PROMPT}'",
        overhead=300,
        full_overhead=15_000,
    ),
    "codex": Preset(
        ("exec", "-"),
        "exec --ephemeral --skip-git-repo-check -s read-only --color never --disable hooks --disable shell_tool"
        " --disable multi_agent --disable view_image --disable goals -c 'web_search=\"disabled\"'"
        " -c agents.enabled=false -c skills.include_instructions=false -c project_doc_max_bytes=0"
        # Codex refuses to disable a server that has no command, which is so for a user who never connected it.
        " -c mcp_servers.memctl.enabled=false -c 'mcp_servers.memctl.command=\"true\"' -",
        more_flags=_without_codex_servers,
        overhead=7000,
        full_overhead=11_000,
    ),
    "gemini": Preset(
        ("-p", "--prompt", ""),
        "--skip-trust -e none --policy deny.toml -p ''",
        files={
            "deny.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n',
            "system.md": _SYSTEM_PROMPT,
        },
        variables={"GEMINI_SYSTEM_MD": "system.md"},
        overhead=400,
        full_overhead=8000,
        hides_cut=True,
    ),
    "llm": Preset(("prompt",), "-n", UNKNOWN_WINDOW, hides_cut=True),
}


def preset_for(words: list[str]) -> Preset | None:
    """Find the preset for a bare agent. A fuller command has none, so that a user can suit a version we do not know."""
    preset = PRESETS.get(Path(words[0]).stem)
    return preset if preset and set(words[1:]) <= set(preset.bare) else None
