"""Upper bounds on token counts, from the counts in the index and without a tokenizer.

Both encodings first split text into pieces (a word with the space or mark before it, up to three digits, a run of
marks) and encode each piece alone. So counts add up wherever text is joined between pieces, and a piece never has
more tokens than bytes.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from memctl.index.passages import Passage, escaped, plain

CUT = "…"
# The pieces of our own wording that are one token in both encodings.
SINGLE_TOKENS = frozenset(
    {"\n", ">\n", "):", "##", "###", "***\n", "</", "memory", " …", " (", " [", "]:", ".md", " USER"}
    | {" MEMORY", " Facts", " Skills", "History", "Digest", "Summary", "VM", '{"', '":', ' "', '",', " true"}
    | {"id", "kind", "message", "entry", "fact", "skill", "note", "date", "role", "user", "assistant", "tool"}
    | {"system", "name", "text", "section", "cut", "file", "items", "budget", "left", "_out", "count", "ids"}
    | {" [\n", ' {"', " Rules", " and", " facts", " Work", " in", "Changed", "Failed", "Error", "Output", "Read", "To"}
    | {" do", "Commit", "Assistant", "User", "project", "title", "action", "chat", ")\n", " Other", " work"}
    | {" Last", " time", " Asked", " Then", " Changed", " To", " This", " chat", " so", " far", " recent"}
    | {" chats", " Recent", " on", " other", " branches", " Tool", " errors", " earlier", " record", " not", " advice"}
    | {" Commands", " that", " here", " What", " the", " user", " said", "how", " they", " a", " task", " about", " -"}
    | {" this", " file", " Earlier", " For", " more", " use", " search", " tool", " or", " run", " --", " →", " main"}
)
_PIECE = re.compile(r"[^\r\nA-Za-z0-9]?[A-Za-z]+|[0-9]{1,3}| ?[^\sA-Za-z0-9]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s")
_FIRST_PIECES = re.compile(r"[\W_]*\w*")
_MARKS = re.compile(r"[\W_]*")
_LAST_WORD = re.compile(r".*\S(?=\s)", re.S)


@lru_cache(maxsize=4096)
def frame_tokens(text: str) -> int:
    """Bound the tokens of our own wording, with the dates and ids in it."""
    pieces = _PIECE.findall(text)
    return sum(
        1 if piece in SINGLE_TOKENS or (piece.isdecimal() and piece.isascii()) else size(piece) for piece in pieces
    )


def line_tokens(line: str, counts: Mapping[str, int]) -> int:
    """Bound the tokens of a line between a space and a newline, given those of some of its words after a space."""
    *words, last = line.split(" ")

    def bound(word: str, after: str = "") -> int:
        if word in counts:
            # Marks at a word's end share a piece with a newline.
            return counts[word] + (mark_slack(word) + 1 if after else 0)
        bare = word.rstrip(",;")
        if bare in counts and bare[-1].isalnum():
            return counts[bare] + len(word) - len(bare) + len(after)
        return frame_tokens(f" {word}{after}")

    return sum(map(bound, words)) + bound(last, "\n")


def size(text: str) -> int:
    """Count a text's bytes, which its tokens never exceed."""
    return len(text) if text.isascii() else len(text.encode())


def head_slack(text: str) -> int:
    """Bound the extra tokens that a text can take when something is put straight before it."""
    return size(_leading(_FIRST_PIECES, text))


def tail_slack(text: str) -> int:
    """Bound the extra tokens when something is put straight after it."""
    return head_slack(text[::-1])


def mark_slack(text: str) -> int:
    """Bound the extra tokens when only what follows its closing punctuation changes."""
    return size(_leading(_MARKS, text[::-1]))


def shortened(passage: Passage, length: int) -> Passage:
    """Cut a passage to at most this many characters, at the end of a word if there is one."""
    whole_words = _LAST_WORD.match(passage.text, 0, length + 1)
    text = whole_words[0] if whole_words and whole_words.end() > length // 2 else passage.text[:length].rstrip()
    # Each word that is gone took at least one token with it.
    gone = max(0, len(passage.text[len(text) :].split()) - 1)
    bounds = [
        min(size(kept) + 4, tokens - gone + tail_slack(kept) + 3 * ("<" in text[-13:]) * len("\\u003c"))
        for kept, tokens in ((plain(text), passage.tokens), (escaped(text), passage.quoted_tokens))
    ]
    return passage._replace(text=text, tokens=bounds[0], quoted_tokens=bounds[1], cut=True)


def _leading(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return found[0] if found else ""
