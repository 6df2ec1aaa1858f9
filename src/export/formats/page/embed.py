"""Makes one page of an HTML file and what it links to, and prints it as a C header.

Usage: embed.py PAGE.html > page.h
"""

import pathlib
import re
import sys

DATA_MARK = "@DATA@"


def shorten(code: str) -> str:
    """Drops indentation and the comments that start a line, which count against a page's size."""
    code = re.sub(r"^ *(//[^\n]*|/\*.*?\*/)", "", code, flags=re.MULTILINE | re.DOTALL)
    return "".join(f"{line.strip()}\n" for line in code.splitlines() if line.strip())


def inline(page: pathlib.Path) -> str:
    def element(tag: str, name: str) -> str:
        return f"<{tag}>\n{shorten((page.parent / name).read_text(encoding='utf-8'))}</{tag}>"

    text = page.read_text(encoding="utf-8")
    text = re.sub(r'<link rel="stylesheet" href="(.+?)">', lambda m: element("style", m[1]), text)
    return re.sub(r'<script src="(.+?)"></script>', lambda m: element("script", m[1]), text)


def c_string(line: bytes) -> str:
    plain = range(ord(" "), ord("~") + 1)
    letters = (chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in line)
    return '"' + "".join(letters) + '"'


def main() -> None:
    before, after = inline(pathlib.Path(sys.argv[1])).split(DATA_MARK)
    print("#pragma once")
    for name, text in ("PAGE_BEFORE_DATA", before), ("PAGE_AFTER_DATA", after):
        lines = text.encode().splitlines(keepends=True)
        print(" \\\n".join([f"#define {name}", *map(c_string, lines)]))


if __name__ == "__main__":
    main()
