"""The litellm back end. litellm is imported by the first call, and not before."""

import json
import os
import re
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from memctl.base.deadline import within
from memctl.base.tokens import count_tokens
from memctl.llm.backend import BadReply, Busy, ModelError, ModelInfo, Outage, Reply, Request, TooLong
from memctl.llm.catalogue import look_up
from memctl.llm.failures import kind_of, wait_in
from memctl.llm.keys import keys_in_environment, keys_path, safe_to_show
from memctl.workspace.settings import UserConfig

OLLAMA = "ollama_chat/"
# Ollama allocates the whole window, so its models' maximum is no default. A size that varied would reload the model.
OLLAMA_WINDOW = 16_384

_QUIET_AND_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it loads any .env that it finds.
    "LITELLM_LOG": "CRITICAL",
}
_ABOUT_SCHEMA = re.compile(r"response_format|output_format|schema|grammar", re.IGNORECASE)
_ABOUT_KEY = re.compile(r"api[ _-]?key|credentials", re.IGNORECASE)
_ABOUT_REPLY_LIMIT = re.compile(r"max_?(?:completion_|output_?|new_)?tokens", re.IGNORECASE)
# Every model allows a reply of this length.
_SAFE_REPLY_LIMIT = 4096
# The reasons for stopping, in providers' own words, that mean a finished reply. litellm reports any other, such as
# `network_error` or one that it does not know, as "stop" too.
_FINISHED = re.compile(r"stop|end|eos|complete|finished|normal|success|tool_?(?:use|call)|function_call", re.IGNORECASE)
_importing = threading.Lock()


class Provider:
    def __init__(self, name: str, config: UserConfig) -> None:
        # Plain `ollama/` flattens the messages and reports a cut-off reply as whole.
        self.name = re.sub(r"^ollama/", OLLAMA, name)
        self._config = config
        self._takes_schema = True
        self._takes_long_replies = True

    @cached_property
    def info(self) -> ModelInfo:
        if self.name.startswith(OLLAMA):
            info = ModelInfo(OLLAMA_WINDOW, prices=(0.0, 0.0))
        else:
            info = look_up(self.name, own_server=bool(self._config.api_base))
        return replace(info, window=self._config.context_window or info.window)

    def added_tokens(self, request: Request) -> int:
        return count_tokens(json.dumps(request.schema)) if request.schema and self._takes_schema else 0

    @keys_in_environment()
    def complete(self, request: Request) -> Reply:
        with _importing:
            litellm = _litellm()
        arguments = self._arguments(request)
        try:
            # The HTTP timeout is for each read, so a server that trickles would never meet it.
            response = within(arguments["timeout"], lambda: litellm.completion(**arguments))
        except Exception as error:  # litellm's errors share no base class, and some are bare.
            raise self._failure(error, arguments) from None
        reply = _reply(response)
        # An older Ollama cuts the prompt to fit and still succeeds.
        if self.name.startswith(OLLAMA) and (reply.tokens_in or 0) >= self.info.window - 1:
            return replace(reply, ending="cut")
        return reply

    def _arguments(self, request: Request) -> dict[str, Any]:
        limit = request.reply_limit if self._takes_long_replies else min(request.reply_limit, _SAFE_REPLY_LIMIT)
        arguments: dict[str, Any] = {
            "model": self.name,
            "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
            "api_base": self._config.api_base or None,
            "max_tokens": limit,
            "timeout": self._config.model_timeout or UserConfig.model_timeout,
            "num_retries": 0,
            "max_retries": 0,
            "drop_params": True,
        }
        if request.schema and self._takes_schema:
            schema = {"name": "reply", "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self.name.startswith(OLLAMA):
            # Thinking is on by default, and would use up the reply's share of a window this small.
            arguments |= {"num_ctx": self.info.window, "think": False, "extra_body": {"truncate": False}}
        if self.name.startswith("openai/") and self._config.api_base and not os.environ.get("OPENAI_API_KEY"):
            arguments["api_key"] = "unused"  # A local server needs none, but the client insists.
        return arguments

    def _failure(self, error: Exception, sent: dict[str, Any]) -> ModelError:
        """Sort an error by what the caller should do next. If it rejects an option, later calls go without that."""
        litellm = _litellm()
        said = re.sub(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)(?::| -) )+", "", str(error))
        cause = f"{self.name} failed: {safe_to_show(said)}"
        status = getattr(error, "status_code", None) or 0
        if isinstance(error, TimeoutError | litellm.Timeout):
            return Outage(f"{self.name} did not answer in time.", fix="Try later, or raise MEMCTL_MODEL_TIMEOUT.")
        kind, wait = kind_of(said), _retry_after(error)
        wait = wait_in(said) if wait is None else wait
        if status in (400, 422) and sent["max_tokens"] > _SAFE_REPLY_LIMIT and _ABOUT_REPLY_LIMIT.search(said):
            self._takes_long_replies = False
            return Busy(cause, fix="Set MEMCTL_CONTEXT_WINDOW to the model's real window.", retry_after=0)
        if isinstance(error, litellm.ContextWindowExceededError) or status == 413 or kind == "overflow":
            return TooLong(cause)
        if isinstance(error, litellm.ContentPolicyViolationError) or kind == "refusal":
            return BadReply(cause)
        # Gemini words its limit for each minute as OpenAI words an empty account, but names a wait.
        if status == 402 or (kind == "credit" and not wait):
            return Outage(cause, fix="Add credit to the provider's account, or wait until its limit resets.")
        if status in (401, 403) or (status != 429 and _ABOUT_KEY.search(said)):
            return Outage(cause, fix=f"Put the provider's key in the environment or in {keys_path()}.")
        if "response_format" in sent and status in (400, 422) and _ABOUT_SCHEMA.search(said):
            self._takes_schema = False
            return Busy(cause, fix="Use a model that can answer in JSON.", retry_after=0)
        if status in (408, 409, 429) or status >= 500:
            fix = "Try later. If the model is your own, check that its server is running."
            return Busy(cause, fix=fix, retry_after=wait)
        return Outage(cause, fix="Check the model's name (PROVIDER/MODEL, as litellm spells it) and MEMCTL_API_BASE.")


@cache
def _litellm() -> Any:
    os.environ.update(_QUIET_AND_OFFLINE)
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def _retry_after(error: Exception) -> float | None:
    """The header holds either seconds or a date."""
    from email.utils import parsedate_to_datetime

    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _reply(response: Any) -> Reply:
    if not response.choices:
        return Reply("", "broken")
    choice, usage = response.choices[0], getattr(response, "usage", None)
    reply = Reply(
        choice.message.content or "",
        tokens_in=usage and usage.prompt_tokens,
        tokens_out=usage and usage.completion_tokens,
        cost=response._hidden_params.get("response_cost"),
    )
    if choice.finish_reason == "length":
        return replace(reply, ending="cut")
    if choice.finish_reason == "content_filter" or _extra(choice.message, "refusal"):
        return replace(reply, ending="refused")
    native = _extra(choice, "native_finish_reason")
    return replace(reply, ending="broken") if native and not _FINISHED.match(str(native)) else reply


def _extra(part: Any, key: str) -> Any:
    return (getattr(part, "provider_specific_fields", None) or {}).get(key)
