"""What a query asks for. Any text is a query: nothing in it is an operator."""

import re

from memctl.index.words import searchable

_STOP_WORDS = """a about after all also am an and any are as at be been before being both but by can could d did do does
    doing for from had has have having he her hers him his how i if in into is it its just ll m me might my no not
    of on or
    our re s she should so some t than that the their them then there these they this those to us ve was we were what
    when where which while who whom whose why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_WORD = re.compile(r"[^\W_]+")


def terms(text: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(searchable(text).lower())))
    return ([word for word in words if word not in STOP_WORDS] or words)[:64]
