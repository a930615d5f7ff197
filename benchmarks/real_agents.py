"""Driving the real coding agents through scripted work, each in a scratch home and against a provider on loopback.

with Bench("claude") as bench:
    bench.memctl("connect", "claude")
    bench.chat("fix the build", [Shell("make"), Edit("app.py", "80", "81"), "It builds."])
    assert "a remembered rule" in bench.sent()
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from scripted_provider import Call, Provider, Reply


@dataclass
class Shell:
    command: str


@dataclass
class Read:
    path: str  # Within the repository.


@dataclass
class Edit:
    """Replace a whole line. Most agents want the file read first."""

    path: str
    old: str
    new: str


@dataclass
class Delegate:
    """Start a subagent, which takes these steps. The last is its report."""

    task: str
    steps: list["Step"]


Step = Shell | Read | Edit | Delegate | Call | str  # A string is what the model says.


class Agent:
    """How one program is set up and started, and what its tools are called."""

    def __init__(self, home: Path, repository: Path, url: str) -> None:
        self.home, self.repository, self.url = home, repository, url

    def set_up(self) -> dict[str, str]:
        """Write the program's settings, and return the variables that it needs."""
        raise NotImplementedError

    def command(self, prompt: str) -> list[str]:
        raise NotImplementedError

    def calls(self, step: Shell | Read | Edit | Delegate) -> list[Call]:
        raise NotImplementedError

    def write(self, name: str, settings: dict | str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(settings if isinstance(settings, str) else json.dumps(settings))


class ClaudeCode(Agent):
    def set_up(self):
        self.write(".claude/settings.json", {"permissions": {"allow": ["Bash", "Read", "Edit", "Write", "Agent"]}})
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "none"} | quiet

    def command(self, prompt):
        return ["claude", "-p", prompt]

    def calls(self, step):
        match step:
            case Shell(command):
                return [Call("Bash", {"command": command})]
            case Read(path):
                return [Call("Read", {"file_path": str(self.repository / path)})]
            case Edit(path, old, new):
                return [Call("Edit", {"file_path": str(self.repository / path), "old_string": old, "new_string": new})]
            case Delegate(task):
                return [Call("Agent", {"description": "Help", "prompt": task, "subagent_type": "general-purpose"})]


class Codex(Agent):
    """With its default model, which calls tools from JavaScript."""

    def set_up(self):
        self.write(
            ".codex/config.toml",
            'model_provider = "loopback"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n'
            f'[model_providers.loopback]\nname = "loopback"\nbase_url = "{self.url}/v1"\nwire_api = "responses"\n',
        )
        return {}

    def command(self, prompt):
        # Its sandbox does not let a command commit, and the only hooks are those of the scratch home.
        return ["codex", "exec", "-s", "danger-full-access", "--dangerously-bypass-hook-trust", prompt]

    def calls(self, step):
        match step:
            case Shell(command):
                return [Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")]
            case Read(path):
                return self.calls(Shell(f"cat {path}"))
            case Edit(path, old, new):
                patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
                return [Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")]
            case Delegate(task):
                return [
                    Call("spawn_agent", {"task_name": "help", "message": task, "fork_turns": "none"}, "collaboration"),
                    Call("wait_agent", {"timeout_ms": 60_000}, "collaboration"),
                ]


class Gemini(Agent):
    def set_up(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.write(".gemini/settings.json", settings)
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": "none"}

    def command(self, prompt):
        return ["gemini", "--skip-trust", "--yolo", "-m", "gemini-2.5-pro", "-p", prompt]

    def calls(self, step):
        match step:
            case Shell(command):
                return [Call("run_shell_command", {"command": command})]
            case Read(path):
                return [Call("read_file", {"file_path": path})]
            case Edit(path, old, new):
                return [Call("replace", {"file_path": path, "old_string": old, "new_string": new, "instruction": "."})]
            case Delegate(task):
                return [Call("invoke_agent", {"agent_name": "generalist", "prompt": task})]


class Copilot(Agent):
    def set_up(self):
        provider = {"COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1", "COPILOT_MODEL": "scripted"}
        return {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"} | provider

    def command(self, prompt):
        return ["copilot", "--allow-all-tools", "-p", prompt]

    def calls(self, step):
        match step:
            case Shell(command):
                return [Call("bash", {"command": command, "description": "Run"})]
            case Read(path):
                return [Call("view", {"path": str(self.repository / path)})]
            case Edit(path, old, new):
                return [Call("edit", {"path": str(self.repository / path), "old_str": old, "new_str": new})]
            case Delegate(task):
                about = {"agent_type": "general-purpose", "name": "help", "description": "Help", "mode": "sync"}
                return [Call("task", about | {"prompt": task})]


class Opencode(Agent):
    def set_up(self):
        options = {"baseURL": f"{self.url}/v1", "apiKey": "none"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        settings = {"provider": {"loopback": provider}, "model": "loopback/scripted", "autoupdate": False}
        self.write(".config/opencode/opencode.json", settings)
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}

    def command(self, prompt):
        return ["opencode", "run", *prompt.split(" ")]  # It would put quotes around an argument with spaces.

    def calls(self, step):
        match step:
            case Shell(command):
                return [Call("bash", {"command": command, "description": "Run"})]
            case Read(path):
                return [Call("read", {"filePath": str(self.repository / path)})]
            case Edit(path, old, new):
                return [Call("edit", {"filePath": str(self.repository / path), "oldString": old, "newString": new})]
            case Delegate(task):
                return [Call("task", {"subagent_type": "general", "description": "Help", "prompt": task})]


AGENTS = {"claude": ClaudeCode, "codex": Codex, "gemini": Gemini, "copilot": Copilot, "opencode": Opencode}


class Bench:
    """One agent with a scratch home, a git repository named `shop`, and an empty workspace."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        """Files go in `folder`, and stay there, if one is given."""
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        self.folder = (folder or Path(self._scratch.name)).resolve()
        self.name, self.home, self.repository = name, self.folder / "home", self.folder / "shop"
        self.workspace, self.provider = self.folder / "memory", Provider()
        self.agent = AGENTS[name](self.home, self.repository, self.provider.url)
        self.agent.write(".gitconfig", "[user]\nname = Ana\nemail = ana@example.com\n[init]\ndefaultBranch = main\n")
        self.repository.mkdir()
        self.environment = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "MEMCTL_WORKSPACE": str(self.workspace),
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), self.provider.url),
            "NO_PROXY": "127.0.0.1",
            **self.agent.set_up(),
        }
        self.run("git", "init")
        self.commit({"README.md": "A shop.\n"})
        self.memctl("init")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.provider.shutdown()
        self._scratch.cleanup()

    def run(self, *command: object) -> str:
        """Run a program in the repository, with nothing of the real environment but PATH, and return its output."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.repository,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} exited with {done.returncode}: {(done.stdout + done.stderr)[-2000:]}")
        return done.stdout

    def memctl(self, *arguments: object) -> str:
        return self.run("memctl", *arguments)

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / name).write_text(text)
        self.run("git", "add", "--all")
        self.run("git", "commit", "-m", "Add files")

    def chat(self, prompt: str, steps: list[Step]) -> str:
        """Hold a new chat of one prompt, in which the model takes these steps. Return what the agent printed."""
        self.provider.requests.clear()
        self.provider.scripts = {prompt: []}
        self.provider.scripts[prompt] = self._replies(steps)
        return self.run(*self.agent.command(prompt))

    def sent(self) -> str:
        """Give all that the model was sent in the last chat, as JSON. `provider.requests` has each request."""
        return json.dumps(self.provider.requests, ensure_ascii=False)

    def _replies(self, steps: list[Step]) -> list[Reply]:
        replies: list[Reply] = []
        for step in steps:
            replies += [step] if isinstance(step, Call | str) else self.agent.calls(step)
            if isinstance(step, Delegate):
                *work, report = self._replies(step.steps)
                if isinstance(self.agent, Gemini):  # Its subagents end with a tool.
                    report = Call("complete_task", {"result": {"response": report}})
                self.provider.scripts[step.task] = [*work, report]
        return replies
