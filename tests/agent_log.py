"""A Claude Code log, written step by step."""

import json
from datetime import date, datetime, time, timedelta
from itertools import count
from uuid import NAMESPACE_OID, uuid4, uuid5


class AgentLog:
    def __init__(self, folder, project="kiln", days_ago=1, branch="main", *, day=None, session=None):
        self.cwd, self.branch, self.session, self.last = f"/srv/{project}", branch, session or str(uuid4()), None
        self.day, self._made = day or date.today() - timedelta(days_ago), count()
        self.now = datetime.combine(self.day, time(12)).astimezone()
        self.path = folder / f"{self.session}.jsonl"

    def ask(self, text):
        return self._add("user", text)

    def say(self, text):
        return self._add("assistant", [{"type": "text", "text": text}])

    def run(self, command, output="", *, failed=False):
        return self._use("Bash", {"command": command}, output, failed)

    def edit(self, path):
        arguments = {"file_path": f"{self.cwd}/{path}", "old_string": "a", "new_string": "b"}
        return self._use("Edit", arguments, f"The file {self.cwd}/{path} has been updated.")

    def plan(self, done, open):
        todos = [{"content": text, "status": "completed" if text in done else "pending"} for text in (*done, *open)]
        return self._use("TodoWrite", {"todos": todos}, "Todos have been modified successfully.")

    def _use(self, tool, arguments, output, failed=False):
        call = f"toolu_{self._new_id().hex}"
        self._add("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        return self._add("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}])

    def _add(self, role, content):
        parent, self.last, self.now = self.last, str(self._new_id()), self.now + timedelta(seconds=5)
        place = {"sessionId": self.session, "cwd": self.cwd, "gitBranch": self.branch, "parentUuid": parent}
        record = {"type": role, "uuid": self.last, "timestamp": self.now.isoformat(), **place}
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps(record | {"message": {"role": role, "content": content}}), file=file)
        return self

    def _new_id(self):
        return uuid5(NAMESPACE_OID, f"{self.session} {next(self._made)}")
