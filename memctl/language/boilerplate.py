"""Finding what a Markdown file holds that says nothing: comments, rules, and a form's unfilled blanks."""

import re

from memctl.base.text import one_line

_CODE_OR_COMMENT = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`)|<!--.*?(?:-->|\Z)", re.S)
_LABEL = r"[^:：]{1,60}[:：]"
# A hint in brackets has several words, and no number unless it gives an example.
_HINT = r"(?:optional|(?:[^\W\d][^\d()\[\]<>]* [^\d()\[\]<>]+)|[^()\[\]]*\be\.g\.[^()\[\]]*)"
_BLANK = rf"[(\[<]{_HINT}[)\]>]|\{{\{{[^{{}}]*\}}\}}|tbd|\.{{3}}|…"
_BARE_BLANK, _FIELD = re.compile(rf"{_BLANK}|{_LABEL}", re.I), re.compile(rf"{_LABEL} ?(?:{_BLANK})", re.I)
_UNTICKED = re.compile(r"\[ ?\] \S+(?: \S+){0,4}")
_TASKS = re.compile(r"\b(?:to[ -]?dos?|tasks?|goals?|next|open|plans?|check ?lists?)\b", re.I)
_LONGEST_BLANK = 300


def without_comments(text: str) -> str:
    """Remove HTML comments, except from code."""
    return _CODE_OR_COMMENT.sub(lambda found: found[1] or "", text).strip() if "<!--" in text else text


def says_something(text: str) -> bool:
    """Say whether a block is more than a horizontal rule or an empty bullet."""
    return bool(text.strip("-*_=~ \t\n"))


def is_unfilled(text: str, *, in_form: bool = True) -> bool:
    """Say whether a block is only a hint in brackets, or a label with nothing after it.

    A label with a hint, such as `**Name**: (your name)`, is a blank in a form. Elsewhere it gives a format.
    """
    if len(text) > _LONGEST_BLANK:
        return False
    plain = one_line(re.sub(r"[*_]", "", text))
    return bool(_BARE_BLANK.fullmatch(plain) or (in_form and _FIELD.fullmatch(plain)))


def is_unticked_choice(text: str, section: str) -> bool:
    """Say whether an item of a profile is an option that was not chosen. Under a heading of tasks it is one to do."""
    return _UNTICKED.fullmatch(one_line(text)) is not None and not _TASKS.search(section)
