"""Another program's settings file, JSON or TOML, edited so that all else in it stays."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from memctl.base.errors import MemctlError
from memctl.workspace.files import replace


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path, self.changed = path, False
        self._is_toml = path.suffix == ".toml"
        try:
            self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self._values = self._parse(self._text)
        except OSError as error:
            raise MemctlError(f"{path} cannot be read: {error.strerror}.", fix="Check its permissions.") from error
        except (ValueError, RecursionError) as error:
            fix = "Correct that" if self._is_toml else "Correct that, taking out any comments and trailing commas"
            raise self.refusal(f"it is not plain {path.suffix[1:].upper()} in UTF-8 ({error})", fix) from error
        if not isinstance(self._values, dict):
            raise self.refusal("it does not hold an object")

    def value(self, key: str) -> Any:
        return self._values.get(key)

    def table(self, key: str) -> dict[str, Any]:
        table = self._values.get(key, {})
        if not isinstance(table, dict):
            raise self.refusal(f"`{key}` is not a table of names")
        return table

    def put(self, key: str, name: str, value: Any) -> None:
        """Set a name in a table or, given nothing, remove it, and the table too if that empties it."""
        table = self.table(key)
        if table.get(name) == (value or None):
            return
        self._values[key] = {**table, name: value} if value else {k: v for k, v in table.items() if k != name}
        if not self._values[key]:
            del self._values[key]
        text = self._edited_toml(key, name, value) if self._is_toml else self._edited_json()
        self._text = re.sub(r"\r?\n", "\r\n", text) if "\r\n" in self._text else text
        self.changed = True

    def set_defaults(self, defaults: dict[str, Any]) -> None:
        """Give a JSON file these values at its top, where it has none."""
        if not defaults.keys() <= self._values.keys():
            self._values = defaults | self._values
            self._text, self.changed = self._edited_json(), True

    def holds_only(self, values: dict[str, Any]) -> bool:
        return bool(self._values == values)

    def save(self) -> None:
        # A link to a dotfiles folder stays a link, and the stage is private because these files can hold keys.
        target = self.path.resolve()
        stage = target.with_name(f".{target.name}.memctl")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            stage.touch(0o600)
            replace(target, self._text.encode(errors="backslashreplace"), stage)
        except OSError as error:
            raise MemctlError(f"{self.path} cannot be written: {error.strerror}.", fix="Make it writable.") from error

    def refusal(self, reason: str, fix: str = "Correct that") -> MemctlError:
        return MemctlError(f"{self.path} was left alone, because {reason}.", fix=f"{fix}, and run this again.")

    def _parse(self, text: str) -> Any:
        if self._is_toml:
            return tomllib.loads(text)
        return json.loads(text) if text.strip() else {}

    def _edited_toml(self, key: str, name: str, value: Any) -> str:
        """A new table goes at the end: tomlkit would put it among dotted keys, where it swallows those after it."""
        document: Any = tomlkit.parse(self._text)
        if name in document.get(key, {}):
            del document[key][name]
        kept = tomlkit.dumps(document).rstrip()
        text = f"{kept}\n\n{tomlkit.dumps({key: {name: value}}) if value else ''}".strip() + "\n"
        with suppress(ValueError):
            if {key: {}, **self._parse(text)} == {key: {}, **self._values}:
                return text
        raise self.refusal(f"`{key}` is written in a way that cannot be edited", f"Write it as [{key}.NAME] tables")

    def _edited_json(self) -> str:
        indent = re.search(r"^[ \t]+", self._text, re.MULTILINE)
        return json.dumps(self._values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
