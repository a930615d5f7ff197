"""Finding the files that a text names and the repository has deleted.

Only a deletion in git's history counts, since "Node.js" and "and/or" look like paths too.
"""

import os
import re
from collections.abc import Mapping

from memctl.repository import UserRepository

# A name with an ending, or one with a slash. The middle of an address, or of a path from the root, is neither.
_PATH = r"(?<![\w./~*@:-])(?:\./)?((?:[\w.-]+/)+[\w.-]*\w|(?:[\w.-]+/)+|[\w.-]*\w\.[A-Za-z]\w{0,9})(?![\w/*(-])"


def gone_files(repository: UserRepository, texts: Mapping[str, str], depth: int) -> dict[str, list[str]]:
    """List, by each text's key, the files and folders in it that one of the last `depth` commits deleted."""
    named = {key: list(dict.fromkeys(re.findall(_PATH, text))) for key, text in texts.items()}
    names = {name for found in named.values() for name in found if ".." not in name}
    missing = {name for name in names if not os.path.lexists(repository.top / name)}
    gone = _among(missing, repository.deleted(depth)) if missing else set()
    # A name without its folder still fits a file that was only moved.
    gone -= _among(missing, repository.tracked()) if gone else set()
    return {key: files for key, found in named.items() if (files := [name for name in found if name in gone])}


def _among(names: set[str], paths: list[str]) -> set[str]:
    """Pick out the names that are one of these paths, or any run of its parts."""
    parts = [path.split("/") for path in paths]
    runs = {"/".join(one[start:end]) for one in parts for end in range(1, len(one) + 1) for start in range(end)}
    return {name for name in names if name.rstrip("/") in runs}
