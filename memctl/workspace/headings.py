"""The project that a heading of MEMORY.md names. What stands under it belongs to that project."""

import re
from collections.abc import Iterable, Mapping

from memctl.base.text import normalise
from memctl.workspace.markdown import UNDER

# As in "Project: cedar", "Cedar (client)" and "**cedar** project".
_DECORATION = re.compile(r"^(?:project|client|repo(?:sitory)?):? | \(?(?:project|client|repo(?:sitory)?)\)?$|[*`]|:$")


def by_heading(projects: Iterable[str]) -> dict[str, str]:
    """Index the names of projects as `project_named_by` looks them up."""
    return {normalise(project): project for project in projects}


def project_named_by(section: str, projects: Mapping[str, str]) -> str | None:
    """Find the project that the outermost of a section's headings to name one stands for."""
    headings = (normalise(heading) for heading in section.split(UNDER))
    spellings = (spelling for heading in headings for spelling in (heading, _DECORATION.sub("", heading).strip()))
    return next((projects[spelling] for spelling in spellings if spelling in projects), None)
