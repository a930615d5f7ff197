"""Prompts and starter files. A file of the same name in the user's config folder overrides ours."""

from importlib.resources import files
from pathlib import Path
from string import Template

from memctl.workspace.settings import config_folder


def template(name: str, /, **values: object) -> str:
    """The template with each `$key` filled in. Values are inserted once and never read as a template themselves."""
    source = own_template(name) or files("memctl.templates") / name
    return Template(source.read_text(encoding="utf-8-sig")).safe_substitute(values)


def own_template(name: str) -> Path | None:
    """Find the user's own copy of a template, if there is one."""
    path = config_folder() / "templates" / name
    return path if path.is_file() else None
