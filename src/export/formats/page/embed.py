"""Makes one page of an HTML file and what it links to, and prints it as a C header.

Usage: embed.py PAGE.html > page.h
"""

import base64
import gzip
import pathlib
import re
import sys

DATA_MARK = "@DATA@"
CODE_MARK = "@CODE@"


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


def pack(text: str, folder: pathlib.Path) -> str:
    """Replaces the scripts with one that holds them compressed."""
    scripts = re.compile(r"<script>\n(.*?)</script>\n", re.DOTALL)
    code = gzip.compress("".join(scripts.findall(text)).encode(), mtime=0)
    loader = shorten((folder / "unpack.js").read_text(encoding="utf-8"))
    loader = loader.replace(CODE_MARK, base64.b64encode(code).decode())
    return scripts.sub("", text).replace("</body>", f"<script>\n{loader}</script>\n</body>")


def c_string(line: bytes) -> str:
    plain = range(ord(" "), ord("~") + 1)
    letters = (chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in line)
    return '"' + "".join(letters) + '"'


def main() -> None:
    page = pathlib.Path(sys.argv[1])
    before, after = inline(page).split(DATA_MARK)
    parts = {"PAGE_BEFORE_DATA": before, "PAGE_AFTER_DATA": after,
             "PAGE_AFTER_DATA_PACKED": pack(after, page.parent)}
    print("#pragma once")
    for name, text in parts.items():
        lines = text.encode().splitlines(keepends=True)
        print(" \\\n".join([f"#define {name}", *map(c_string, lines)]))


if __name__ == "__main__":
    main()
