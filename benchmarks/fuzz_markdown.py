"""Fuzz the Markdown editor. Needs `pip install atheris`.

python benchmarks/fuzz_markdown.py -max_total_time=180 -max_len=200
"""

import sys

import atheris

with atheris.instrument_imports(include=["memctl", "markdown_it"]):
    import markdown_it  # noqa: F401

    from memctl.workspace.markdown import BOM, edit, key, parse, split_lines

PIECES = [
    "- ",
    "* ",
    "1. ",
    "2) ",
    "\n",
    "\r\n",
    "\r",
    "  ",
    "\t",
    "# ",
    "## ",
    "```",
    "<!--",
    "-->",
    "---",
    "> ",
    "a",
    "b",
]


def one_input(data):
    if len(data) < 3:
        return
    which, section, replaces = data[:3]
    before = "".join(PIECES[byte % len(PIECES)] if byte > 127 else chr(byte or 32) for byte in data[3:])
    outline = parse(before)
    if outline.too_deep:
        return
    keys = [key(item.text) for item in outline.items]
    gone = keys[which % (len(keys) + 1) :][:1]
    addition = {
        "text": "the new item",
        "section": ["", "a", "New"][section % 3],
        "replaces": gone[0] if gone and replaces % 2 else None,
    }

    after = edit(before, gone, [addition])

    assert {key(item.text) for item in parse(after).items} == set(keys) - set(gone) | {key(addition["text"])}, repr(
        before
    )
    removed = {n for item in outline.items if key(item.text) in gone for n in range(item.start, item.end)}
    remaining = (line.rstrip("\r\n") for line in split_lines(after.removeprefix(BOM)))
    kept = [line.rstrip("\r\n") for n, line in enumerate(split_lines(before)) if n not in removed]
    assert all(line in remaining for line in kept if line), repr(before)


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
