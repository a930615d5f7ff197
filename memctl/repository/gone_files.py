"""Finding the files that a text names and the repository has deleted.

Only a deletion in git's history counts, since "Node.js" and "and/or" look like paths too.
"""

import os
import re
from contextlib import suppress
from functools import cached_property

from memctl.repository import RepositoryError, UserRepository

# A name with an ending, or one with a slash. The middle of an address, or of a path from the root, is neither.
_PATH = r"(?<![\w./~*@:-])(?:\./)?((?:[\w.-]+/)+[\w.-]*\w|(?:[\w.-]+/)+|[\w.-]*\w\.[A-Za-z]\w{0,9})(?![\w/*(-])"


class GoneFiles:
    """Looks at the last `depth` commits, and only once a text names something that is not in the working tree."""

    def __init__(self, repository: UserRepository, depth: int) -> None:
        self._repository, self._depth = repository, depth

    def named_in(self, text: str) -> list[str]:
        """List a text's files and folders that are gone. A name without its folder still fits a file that moved."""
        names = dict.fromkeys(re.findall(_PATH, text))
        missing = {name: f"/{name.rstrip('/')}/" for name in names if not os.path.lexists(self._repository.top / name)}
        return [name for name, part in missing.items() if part in self._deleted and part not in self._tracked]

    @cached_property
    def _deleted(self) -> str:
        with suppress(RepositoryError):  # It may have no commit yet.
            return _listing(self._repository.deleted(self._depth))
        return ""

    @cached_property
    def _tracked(self) -> str:
        with suppress(RepositoryError):
            return _listing(self._repository.tracked())
        return self._deleted


def _listing(paths: list[str]) -> str:
    return "".join(f"/{path}/\n" for path in paths)
