"""Bulky tool results, cut down in place to their ends, their errors and the names that they mention."""

from memctl.base.text import shorten
from memctl.compression.extractive import errors_in, kind_of, names_in
from memctl.compression.messages import ListedResult, ListItem
from memctl.compression.tokens import Count, message_tokens
from memctl.formats.fields import Json, mappings
from memctl.records.ids import SHOWN_LENGTH, short

BULKY_TOKENS = 250
_MARK = "[Shortened"
_TEXT_TOOLS = ("function", "custom_tool", "shell", "local_shell", "apply_patch")
_TEXT_RESULTS = ("", "tool_result", *(f"{tool}_call_output" for tool in _TEXT_TOOLS))
_END_CHARACTERS = 120
_NAMES_CHARACTERS = 300
# A digit between letters is a token of its own, so no real id costs more than this one.
LONGEST_ID_IN_TOKENS = ("m1" * SHOWN_LENGTH)[:SHOWN_LENGTH]


class Shrinker:
    """Shrinks messages, working out each one's excerpts only once."""

    def __init__(self, count: Count) -> None:
        self._count = count
        self._excerpts: dict[int, dict[int, str]] = {}
        self._savings: dict[int, int] = {}

    def saving(self, item: ListItem) -> int:
        """The tokens that shrinking spares; 0 when the message should be left as it is."""
        if item.tokens < BULKY_TOKENS or not item.results:
            return 0
        if item.position not in self._savings:
            self._excerpts[item.position] = {
                number: _excerpt(result) for number, result in enumerate(item.results) if self._is_bulky(result, item)
            }
            shrunk = self.shrunk(item, [LONGEST_ID_IN_TOKENS])
            self._savings[item.position] = max(0, item.tokens - message_tokens(shrunk, self._count))
        return self._savings[item.position]

    def shrunk(self, item: ListItem, ids: list[str]) -> Json:
        """A copy of the message. `ids` are those under which its parts were saved, the results first."""
        stubs = {}
        for number, excerpt in self._excerpts[item.position].items():
            holder = item.results[number].holder
            saved = sum(bool(result.text.strip()) for result in item.results[:number])
            where = f"; whole: memctl show {short(ids[min(saved, len(ids) - 1)])}" if ids else ""
            stubs[id(holder)] = _with_text(holder, f"{_MARK}{where}]\n{excerpt}".rstrip())
        if item.results[0].holder is item.message:
            return stubs.get(id(item.message), item.message)
        return item.message | {"content": [stubs.get(id(block), block) for block in item.message["content"]]}

    def _is_bulky(self, result: ListedResult, item: ListItem) -> bool:
        # The result of a tool that the provider ran has a fixed structure, and may be signed.
        if item.role == "assistant" or item.kind not in _TEXT_RESULTS or result.text.startswith(_MARK):
            return False
        # These blocks are what makes a deferred tool available.
        if any(block.get("type") == "tool_reference" for block in mappings(result.holder.get("content"))):
            return False
        return len(item.results) == 1 or message_tokens(result.holder, self._count) >= BULKY_TOKENS


def _with_text(holder: Json, text: str) -> Json:
    """Copy a result with other text. A shell's output has to stay a list, with each command's outcome."""
    if holder.get("type") != "shell_call_output":
        return holder | {"output" if "output" in holder else "content": text}
    chunks = enumerate(mappings(holder.get("output")))
    return holder | {"output": [chunk | {"stdout": "" if number else text, "stderr": ""} for number, chunk in chunks]}


def _excerpt(result: ListedResult) -> str:
    text = result.text.strip()
    if len(text) <= 3 * _END_CHARACTERS:
        return text
    shown = "\n".join([text[:_END_CHARACTERS] + "…", *errors_in(text), "…" + text[-_END_CHARACTERS:]])
    names = sorted((name for name in names_in(text) if name not in shown), key=lambda name: kind_of(name) != "file")
    listed = shorten(" ".join([*names[:60], ""]) + "…", _NAMES_CHARACTERS).rpartition(" ")[0]
    return f"{shown}\nAlso mentions: {listed}" if listed else shown
