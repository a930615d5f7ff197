"""Prompts and starter files. A file of the same name in the user's config folder overrides ours."""

from importlib.resources import files
from string import Template

from memctl.workspace.settings import config_folder


def template(name: str, /, **values: object) -> str:
    """The template with each `$key` filled in. Values are inserted once and never read as a template themselves."""
    override = config_folder() / "templates" / name
    source = override if override.is_file() else files("memctl.templates") / name
    return Template(source.read_text(encoding="utf-8-sig")).safe_substitute(values)
