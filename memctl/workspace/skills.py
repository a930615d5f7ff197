"""skills/<name>/SKILL.md: a procedure, with its name and description in YAML front matter."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memctl.base.text import clean, one_line
from memctl.language.markup import split_front_matter
from memctl.workspace.layout import SKILLS, Workspace

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 500  # For each skill.
_GENERATED = {"__pycache__", "node_modules", "venv"}


class SkillFiles(NamedTuple):
    """The files in the skills' folders, apart from hidden and generated ones."""

    kept: list[str]  # Those that are committed.
    left_out: list[str]  # Links, files that are too large, and folders with too many.


@dataclass(frozen=True)
class Skill:
    """A skill, with its whole SKILL.md as `text`."""

    name: str
    description: str
    path: str
    text: str
    project: str | None = None  # With none, it holds everywhere.

    @property
    def body(self) -> str:
        """The steps: all that follows the front matter."""
        return split_front_matter(self.text).body.lstrip("\n")


def skill_path(name: str) -> str:
    """Name a skill's SKILL.md."""
    return f"{SKILLS}/{name}/SKILL.md"


def skill_paths(workspace: Workspace) -> list[str]:
    """List the SKILL.md of every skill."""
    return sorted(skill_path(path.parent.name) for path in (workspace.root / SKILLS).glob("*/SKILL.md"))


def skill_files(workspace: Workspace) -> SkillFiles:
    """List each SKILL.md, and the scripts and other files that come with it."""
    found = SkillFiles(skill_paths(workspace), [])
    for folder in [path.rpartition("/")[0] for path in found.kept]:
        names, root = _files_below(workspace.root, folder), workspace.root
        if len(names) > MAX_FILES or (names and (root / folder).resolve() != root / folder):
            found.left_out.append(f"{folder}/")
            continue
        for name in names:
            is_plain = name.isprintable() and "\\" not in name and not (root / name).is_symlink()
            fits = is_plain and (root / name).is_file() and (root / name).stat().st_size <= MAX_FILE_BYTES
            (found.kept if fits else found.left_out).append(name)
    return found


def _files_below(root: Path, folder: str) -> list[str]:
    """List a skill's files other than SKILL.md, stopping once there are too many."""
    found: list[str] = []
    for parent, folders, names in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _GENERATED)
        links = [name for name in folders if Path(parent, name).is_symlink()]
        paths = (Path(parent, name).relative_to(root).as_posix() for name in sorted(names + links) if name[0] != ".")
        found += [path for path in paths if path != f"{folder}/SKILL.md"]
        if len(found) > MAX_FILES:
            break
    return found


def read_skills(workspace: Workspace) -> list[Skill]:
    """Read the skills. They are redacted, since they go into the index and into prompts."""
    from memctl.base.redaction import redact  # The per-prompt hook imports this module, and redacts nothing.

    texts = {path: redact(clean(workspace.read(path).decode(errors="replace"))) for path in skill_paths(workspace)}
    return [_parsed(path, text) for path, text in texts.items()]


def render_skill(name: str, description: str, body: str, project: str | None) -> str:
    """Write the text of a SKILL.md. Its standard puts keys of one's own under `metadata`."""
    quoted = partial(json.dumps, ensure_ascii=False)  # A JSON string is also a YAML string.
    owner = f"metadata:\n  project: {quoted(project)}\n" if project else ""
    return f"---\nname: {name}\ndescription: {quoted(description)}\n{owner}---\n\n{body.strip()}\n"


def _parsed(path: str, text: str) -> Skill:
    fields = split_front_matter(text).fields()
    description, project = (one_line(clean(fields.get(key, ""))) for key in ("description", "project"))
    return Skill(path.split("/")[1], description, path, text, project or None)
