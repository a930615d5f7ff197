"""Telling which paragraphs of a note its owner did not write: a clipped page, a pasted chat, a quoted reply."""

import re
from collections import Counter
from itertools import pairwise

from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.decorated_labels import FIELDS, PossibleLabel, candidates
from memctl.language.markup import split_front_matter, without_code

_HEAD = 4000
_FIELD = re.compile(r"^[ \t>*_-]{0,8}([A-Za-z][A-Za-z_ -]{0,24}?)[*_]{0,2} ?(?:::?|=)[*_]{0,2}[ \t]*(.*)", re.M)
_ADDRESS = re.compile(r"https?://")
_ORIGIN = re.compile(r"(?:url|original) source|(?:source|original|page|article) (?:url|link)|(?:clipped|saved) from")
_CREDITS = frozenset(("author", "authors", "byline", "published", "date published", "site", "clipped", "date saved"))
_CLIPPINGS = re.compile(r"(?i)(?:web[ _-]?)?clippings?|web[ _-]?clip(?:s|per)?|readwise|omnivore|readitlater")
# What comes along when a chat is copied from a web page or a terminal.
_INTERFACE = re.compile(
    r"^(?:(?:ChatGPT|Claude|Gemini|Copilot)(?: is AI and)? (?:can make mistakes|may display inaccurate)"
    r"|(?:\w{0,12}Copy ?(?:code|Edit)|Regenerate response|Show thinking|Thought for \d[\w ]{0,20}) *$|[⏺✦] | {0,4}⎿ )",
    re.M,
)
_TERMINAL_PROMPT, _TERMINAL_REPLY = re.compile(r"^[›❯] \S", re.M), re.compile(r"^[•●] \S", re.M)
_CONVERSING = re.compile(r"(?i)[?？]|\b(?:you|your)\b")


def disown_others(note: Chat, text: str, source: Source) -> None:
    """Take the role `user` from what someone else wrote, and warn where that is a guess."""
    paragraphs = [message for message in note.messages if message.role == "user"]
    if source.by_agent:
        for paragraph in paragraphs:
            paragraph.role, paragraph.former_role = "assistant", "user"
        return
    if _is_clipped(text, source) and not (source.forced and source.named):
        others = paragraphs
    elif source.forced:
        return
    elif _looks_like_a_chat(text):
        others = paragraphs
        source.doubts["speakers"] = (
            f"{source.name} looks like a chat, but its speakers cannot be told apart. It is searchable, and is not "
            "taken as your words. Import it again with `--from notes` if you wrote it all, or with `--from text` if "
            "its turns are labelled and the first is yours."
        )
    elif others := _replies(paragraphs):
        source.doubts["speakers"] = (
            f"{source.name} seems to hold an assistant's reply, which is searchable and is not taken as your words. "
            "If you wrote it all, import it again with `--from notes`."
        )
    for paragraph in others:
        paragraph.disown()


def _is_clipped(text: str, source: Source) -> bool:
    """Web clippers put the page's address and credits at the top, and have a folder or a tag of their own."""
    if source.path and any(map(_CLIPPINGS.fullmatch, source.path.parent.parts[-3:])):
        return True
    opening = "\n".join([line for line in text[:_HEAD].split("\n") if line.strip()][:10])
    front = opening if opening.startswith("+++") else split_front_matter(text).header  # Hugo writes TOML there.
    top = front or opening
    fields = {re.sub(r"[_-]", " ", key.lower()): value for key, value in _FIELD.findall(top)}
    links = {key for key, value in fields.items() if _ADDRESS.search(value)}
    if any(map(_ORIGIN.fullmatch, links)) or (front and "source" in links):
        return True
    is_tagged = any(map(_CLIPPINGS.fullmatch, re.findall(r"[\w-]+", front.partition("tags")[2])))
    has_address = not links.isdisjoint(("url", "link", "source", "original"))
    return is_tagged or (has_address and not _CREDITS.isdisjoint(fields))


def _looks_like_a_chat(text: str) -> bool:
    prose = without_code(text)  # A note may quote a terminal. The block is then no sentence of the user's anyway.
    if _INTERFACE.search(prose) or (_TERMINAL_PROMPT.search(prose) and _TERMINAL_REPLY.search(prose)):
        return True
    lines = text.split("\n")
    found = [one for one in candidates(lines) if one.speaker not in FIELDS or one.speaker in ("question", "answer")]
    return any(_take_turns([one for one in found if one.style == style], lines) for style in {f.style for f in found})


def _take_turns(alike: list[PossibleLabel], lines: list[str]) -> bool:
    """Tell whether labels of one style pass back and forth from the top of the text, with speech after them."""
    uses = Counter(one.speaker for one in alike)
    repeated = [one for one in alike if uses[one.speaker] > 1]
    # A short exchange has too few turns to repeat a name, but is labelled throughout and opens with a question.
    is_exchange = len(alike) == sum(map(bool, lines)) and len(uses) == 2 and alike[0].text.endswith(("?", "？"))
    turns = alike if is_exchange else repeated
    if sum(one.speaker != next_one.speaker for one, next_one in pairwise(turns)) < (1 if is_exchange else 2):
        return False
    is_from_the_top = sum(map(bool, lines[: turns[0].line])) < 12
    is_speech = sum(one.is_speech for one in turns) * 2 > len(turns)
    # A journal repeats its labels too, but under a heading for each day, and it addresses nobody.
    places = {one.line for one in turns}
    between = [lines[number] for number in range(turns[0].line, turns[-1].line) if number not in places]
    has_sections = sum(bool(re.match(r"#* ?\d{4}-\d\d-\d\d|#{1,2} ", line)) for line in between) * len(uses) * 2 >= len(
        turns
    )
    is_conversing = bool(_CONVERSING.search("\n".join(lines[turns[0].line :])))
    is_transcript = not any(between) and len(turns) > 3
    return is_from_the_top and is_speech and ((is_conversing and not has_sections) or is_transcript)


def _replies(paragraphs: list[RawMessage]) -> list[RawMessage]:
    """Find each paragraph in which an assistant's name labels a sentence, and those after it in its section."""
    replies: list[RawMessage] = []
    section = None
    for paragraph in paragraphs:
        lines = paragraph.text.split("\n")
        labels = [one for one in candidates(lines) if one.role == "assistant" and _starts_a_reply(one)]
        if labels or paragraph.part == section:
            replies.append(paragraph)
        # A quotation or an item of a list ends with its paragraph.
        if any(not one.style.startswith((">", "- ", "* ")) for one in labels):
            section = paragraph.part
    return replies


def _starts_a_reply(label: PossibleLabel) -> bool:
    is_field = label.speaker in ("model", "agent", "response", "ai") or label.text[:1].islower()
    return label.is_speech and not is_field and "alone" not in label.style and not label.style.startswith(("- ", "* "))
