"""The flags that turn an agent's CLI into a plain model: no tools, no hooks and no saved chat, as far as it allows."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from memctl.llm.catalogue import UNKNOWN_WINDOW


@dataclass(frozen=True)
class Preset:
    bare: tuple[str, ...]  # The arguments that still mean "just ask this agent".
    flags: str
    window: int = 128_000
    files: dict[str, str] = field(default_factory=dict)  # Flags that name a file, with its text.

    def arguments_in(self, folder: Path) -> list[str]:
        for name, text in self.files.items():
            (folder / name).write_text(text, encoding="utf-8")
        return [str(folder / word) if word in self.files else word for word in shlex.split(self.flags)]


PRESETS = {
    "claude": Preset(
        ("-p", "--print"),
        "-p --tools '' --no-session-persistence --strict-mcp-config --safe-mode"
        " --system-prompt 'Follow the instructions that open the message.'",
    ),
    "codex": Preset(
        ("exec", "-"),
        "exec --ephemeral --skip-git-repo-check -s read-only --color never --disable hooks --disable shell_tool"
        " --disable multi_agent --disable view_image --disable goals -c 'web_search=\"disabled\"'"
        " -c project_doc_max_bytes=0 -",
    ),
    "gemini": Preset(
        ("-p", "--prompt", ""),
        "--skip-trust -e none --policy deny.toml -p ''",
        files={"deny.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'},
    ),
    "llm": Preset(("prompt",), "-n", UNKNOWN_WINDOW),
}


def preset_for(words: list[str]) -> Preset | None:
    """None for a fuller command, which is run as written: that is how a user copes with a version we do not know."""
    preset = PRESETS.get(Path(words[0]).stem)
    return preset if preset and set(words[1:]) <= set(preset.bare) else None
