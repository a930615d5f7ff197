"""The transcripts inside a zip, read as streams and never unpacked to disk."""

import re
import zipfile
from pathlib import PurePosixPath

from memctl.errors import MemctlError

MAX_UNPACKED = 16 * 2**30
# Chats pack to about a fifth, and the most repetitive logs to a fiftieth.
MAX_RATIO = 500
_ALWAYS_FINE = 100 * 2**20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_EXPORT = re.compile(r"conversations(?:-\d+)?\.json", re.I)


def members(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    """Of an export only the conversations, since its other files hold the account's details."""
    files = {info: PurePosixPath(info.filename).name for info in archive.infolist() if not info.is_dir()}
    chosen = [info for info, base in files.items() if _EXPORT.fullmatch(base)] or [
        info for info, base in files.items() if base.lower().endswith((".json", ".jsonl", ".md", ".txt"))
    ]
    # zipfile reads no further than the size that a member declares.
    unpacked, packed = sum(info.file_size for info in chosen), sum(info.compress_size for info in chosen)
    if unpacked > min(MAX_UNPACKED, max(_ALWAYS_FINE, packed * MAX_RATIO)):
        raise MemctlError(
            f"{name} would unpack to {unpacked >> 20:,} MB. "
            f"The limit is {MAX_UNPACKED >> 30} GB, or {MAX_RATIO} times its packed size.",
            fix="If you trust it, unpack it and import the folder.",
        )
    if any(info.flag_bits & 1 or info.compress_type not in _METHODS for info in chosen):
        raise MemctlError(f"{name} is encrypted, or packed in an unusual way.", fix="Unpack it and import the folder.")
    return sorted(chosen, key=lambda info: info.filename)
