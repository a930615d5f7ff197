"""Another program's settings file, JSON or TOML, edited so that all else in it stays."""

import json
import re
from pathlib import Path
from typing import Any

import tomlkit

from memctl.errors import MemctlError
from memctl.workspace.files import replace


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self.values = self._parse()
        except OSError as error:
            raise MemctlError(f"{path} cannot be read: {error.strerror}.", fix="Check its permissions.") from error
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"it is not plain {path.suffix[1:].upper()} in UTF-8 ({error})") from error
        if not isinstance(self.values, dict):
            raise self.refusal("it does not hold an object")

    @property
    def changed(self) -> bool:
        return bool(self.values != self._parse())

    def table(self, key: str) -> dict[str, Any]:
        table = self.values.get(key, {})
        if not isinstance(table, dict):
            raise self.refusal(f"`{key}` is not a table of names")
        return table

    def put(self, key: str, name: str, value: Any) -> None:
        """Set a name in a table or, given nothing, remove it, and the table too if that empties it."""
        table = self.table(key)
        if value and table.get(name) != value:
            self.values.setdefault(key, {})
            self.values[key][name] = value
        elif not value and name in table:
            del table[name]
            if not table:
                self.values.pop(key, None)

    def save(self) -> None:
        # A link to a dotfiles folder stays a link, and the stage is private because these files can hold keys.
        target = self.path.resolve()
        stage = target.with_name(f".{target.name}.memctl")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            stage.touch(0o600)
            replace(target, self._render().encode(errors="backslashreplace"), stage)
        except OSError as error:
            raise MemctlError(f"{self.path} cannot be written: {error.strerror}.", fix="Make it writable.") from error

    def refusal(self, reason: str) -> MemctlError:
        return MemctlError(
            f"{self.path} was left alone, because {reason}.",
            fix="Correct it (in JSON, take out comments and trailing commas), and run this again.",
        )

    def _parse(self) -> Any:
        if self.path.suffix == ".toml":
            return tomlkit.parse(self._text)
        return json.loads(self._text) if self._text.strip() else {}

    def _render(self) -> str:
        if self.path.suffix == ".toml":
            text = tomlkit.dumps(self.values)
        else:
            indent = re.search(r"^[ \t]+", self._text, re.MULTILINE)
            text = json.dumps(self.values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        return re.sub(r"\r?\n", "\r\n", text) if "\r\n" in self._text else text
