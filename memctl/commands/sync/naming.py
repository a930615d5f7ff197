"""Agreeing on the names of projects before a merge. The remote's names stand, and ours give way."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from memctl.commands.forget.erase import Files
from memctl.index.corrections import in_its_project
from memctl.packing.shared_files import note_written, written_files
from memctl.projects import Place, Projects
from memctl.records.events import Event
from memctl.records.facts import MEMORY
from memctl.records.fold import fold
from memctl.store import Store
from memctl.workspace import jsonl, markdown
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.headings import by_heading, project_named_by
from memctl.workspace.jsonl import Record
from memctl.workspace.layout import LEDGER, RECORD_FOLDERS
from memctl.workspace.shapes import check_for
from memctl.workspace.skills import read_skills
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)


def agree_on_names(store: Store, repository: Repository, theirs: str) -> None:
    """Rename each project of ours whose name the remote gives to another, or that the remote knows by another."""
    projects = Projects(store)
    # A repository that has a remote here may be known there by its first commit.
    commits = [(place.first_commit, place.project) for place in projects.remembered()]
    ours = _keys_by_name(projects.bindings() + commits)
    known = _keys_by_name(_bindings_in(repository, theirs) if ours else [])
    same = {name: [other for other in known if known[other] & keys] for name, keys in ours.items()}
    new = {name: name for name in ours if name.casefold() not in map(str.casefold, same[name])}
    # Every contested name is given up first, since one of them may be what another of ours is to be called.
    for name in (name for name in new if name.casefold() in map(str.casefold, known)):
        places = (place for place in projects.remembered() if place.project == name)
        new[name] = projects.new_name(next(places, Place(name, name, remote=max(ours[name]))), taken=known)
        _rename(store, projects, repository, theirs, name, new[name])
    for name, for_now in new.items():
        if same[name]:
            _rename(store, projects, repository, theirs, for_now, same[name][0])
            log.warning("The project %s is now %s, as on your other machine.", name, same[name][0])
        elif for_now != name:
            log.warning("The project %s is now %s, since your other machine has another %s.", name, for_now, name)


def _bindings_in(repository: Repository, commit: str) -> list[tuple[str, str]]:
    """List what each project is known by in a commit, with its name."""

    def records(key: str) -> list[Record]:
        lines = repository.lines_with(f'"{key}"', commit, *RECORD_FOLDERS)
        return [record for line in lines if (record := jsonl.decode(line)) and key in record]

    amended = fold(cast(Iterator[Event], filter(check_for(LEDGER), records("amendment")))).amendments
    bound = (in_its_project(record, amended) for record in records("repository") if "id" in record)
    return [(str(record["repository"]), str(record.get("project", ""))) for record in bound]


def _keys_by_name(bindings: list[tuple[str, str]]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for key, name in bindings:
        if key and name:
            found[name].add(key.casefold())
    return dict(found)


def _rename(store: Store, projects: Projects, repository: Repository, theirs: str, old: str, new: str) -> None:
    """Rewrite a project's records, apart from any that the remote has already."""
    projects.rename(old, new)  # First, so that after a crash no folder is left with the other project's name.
    for path, project in written_files(store.workspace).items():
        if project == old and not store.dry_run:
            note_written(store.workspace, Path(path), new)

    def plan(snapshot: Snapshot, change: Change) -> None:
        files, tree, shared = Files(store.workspace, snapshot, change), repository.tree(theirs), set()
        for name in (name for folder in RECORD_FOLDERS for name in files.names(folder)):
            records = jsonl.parse(name, files.read(name))[0]
            if _renamed(records, old, new) == records:
                continue
            sent = {record["id"] for record in jsonl.parse(name, repository.content(tree.get(name)))[0]}
            shared |= {one["target"] for one in records if one["id"] in sent and one.get("op") == "add"}
            renamed = [record if record["id"] in sent else _renamed(record, old, new) for record in records]
            change.rewrite(name, jsonl.dump(renamed).encode(errors="replace"))
        if (after := _with_heading(text := snapshot.documents[MEMORY], old, new)) != text:
            change.rewrite(MEMORY, after.encode(), text.encode())
        for fact in snapshot.state.lines("live"):
            if fact.id in shared and fact.project == old:  # It dates from when the name stood for no folder.
                change.move(fact.id, fact.section, old)
        for skill in (skill for skill in read_skills(store.workspace) if skill.project == old):
            before = files.read(skill.path)
            change.rewrite(skill.path, _with_owner(before.decode(errors="replace"), new).encode(), before)
        change.summary = "renamed a project"

    store.write("sync", plan)


def _renamed(value: Any, old: str, new: str, key: str = "") -> Any:
    """Copy records with a project's name changed, wherever it labels something."""
    if isinstance(value, list):
        return [_renamed(item, old, new) for item in value]
    if isinstance(value, dict):
        return {key: _renamed(item, old, new, key) for key, item in value.items()}
    if key in ("project", "section") and isinstance(value, str):
        top, under, rest = value.partition(markdown.UNDER)
        return new + under + rest if top.casefold() == old.casefold() else value
    return value


def _with_heading(text: str, old: str, new: str) -> str:
    lines = markdown.split_lines(text)
    for heading in markdown.parse(text).headings:
        if heading.headings == heading.section and project_named_by(heading.text, by_heading([old])):
            lines[heading.start] = re.sub(re.escape(old), lambda _: new, lines[heading.start], count=1, flags=re.I)
    return "".join(lines)


def _with_owner(skill: str, project: str) -> str:
    quoted = json.dumps(project, ensure_ascii=False)
    return re.sub(r"(?im)^( *project:).*\S", lambda found: f"{found[1]} {quoted}", skill, count=1)
