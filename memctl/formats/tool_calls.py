"""Each agent's names for its tools, and what a call's arguments say in common terms."""

import posixpath
import re
import shlex
from typing import Literal

from memctl.base.redaction import redact
from memctl.formats.fields import Json, first, items, mapping, mappings, string
from memctl.records.types import Work

MAX_COMMAND_CHARACTERS = 8000
MAX_LISTED = 100  # Paths or to-dos on one call.

Kind = Literal["run", "poll", "read", "edit", "plan", "delegate", "say", "ask", "propose", "other", "unknown"]
# Names are compared in lower case and without underscores, so that `read_file` and `ReadFile` are one.
_NAMES: dict[Kind, str] = {
    "run": "bash powershell shell shellcommand localshell container.exec execcommand exec terminal runshellcommand "
    "executecommand runterminalcmd runterminalcommand runinterminal runcommands executebash",
    "poll": "bashoutput taskoutput writestdin readbash readpowershell",
    "read": "read readfile readfiles readmanyfiles view notebookread",
    "edit": "edit multiedit write notebookedit applypatch patch replace writefile editfile create strreplace "
    "strreplaceeditor strreplacebasededittool searchreplace writetofile replaceinfile applydiff insertcontent "
    "deletefile delete editor",
    "plan": "todowrite updateplan writetodos updatetodolist updatetodo taskcreate taskupdate",
    "delegate": "agent task subagent invokeagent spawnagent",
    "say": "sendmessagetouserasync requestuserinputasync",
    "ask": "askuserquestion requestuserinput askuser question",
    "propose": "exitplanmode",
    # These are known to do nothing that needs describing.
    "other": "grep rg glob ls listdir listdirectory listfiles grepsearch searchfiles searchfilecontent semanticsearch "
    "websearch webfetch googlewebsearch toolsearch skill sendmessage tasklist waitagent readagent reportintent",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = (
    "file_path",
    "filePath",
    "path",
    "absolute_path",
    "absolutePath",
    "notebook_path",
    "target_file",
    "paths",
    "file_paths",
    "include",
)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
# Codex takes such a command for a patch, and starts no shell.
_PATCH_COMMAND = re.compile(r"""(?:cd\s+(["']?)(?P<folder>[^\n&]+?)\1\s*&&\s*)?apply_?patch\b""")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.M)


def kind_of(name: str) -> Kind:
    """Look a tool up by its name. An MCP server's tools are its own, so none of them is news."""
    return _KINDS.get(name.lower().replace("_", ""), "other" if "mcp" in name.lower() else "unknown")


def command_or_paths(kind: Kind, arguments: Json) -> Work:
    """Describe a call that runs, reads or edits. One whose arguments are not as expected gets no description."""
    several = "\n".join(map(_listed_command, items(arguments.get("commands"))))
    command = _command_line(first(arguments, "command", "cmd") or several) if kind == "run" else ""
    folder, patch = string(first(arguments, *_FOLDER_KEYS)), string(first(arguments, "input", "patch", "patchText"))
    if applies := _PATCH_COMMAND.match(command):
        folder, patch = posixpath.join(folder, applies["folder"] or ""), command
    if patched := _PATCHED_FILE.findall(patch):
        paths = list(dict.fromkeys(posixpath.join(folder, path.strip()) for path in patched))
        return Work(action="edit", paths=paths[:MAX_LISTED])
    if kind == "run":
        if len(command) > MAX_COMMAND_CHARACTERS:
            command = redact(command)[: MAX_COMMAND_CHARACTERS - 1] + "…"  # A secret must not be cut in half.
        return Work(action="run", command=command, folder=folder) if command else {}
    named = first(arguments, *_PATH_KEYS) or [file.get("path") for file in mappings(arguments.get("files"))]
    paths = [path for path in items(named) or [named] if string(path)][:MAX_LISTED]
    is_read = kind == "read" or arguments.get("command") == "view"
    return Work(action="read" if is_read else "edit", paths=paths) if paths else {}


def _command_line(command: object) -> str:
    """Write an argument list as a shell would take it, without the `bash -lc` around a script."""
    words = [word for word in items(command) if isinstance(word, str)]
    if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):
        return words[2].strip()
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words) or string(command).strip()


def _listed_command(item: object) -> str:
    """Write one of the commands that Cline runs at once, which is a line or else a program with its `args`."""
    return string(item) or _command_line([mapping(item).get("command"), *items(mapping(item).get("args"))])
