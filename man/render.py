#!/usr/bin/env python3
"""Turns a page of the Markdown manual into a man page."""

import argparse
import pathlib
import re
import subprocess
import textwrap

NO_HYPHENATION = ".nr HY 0\n.nh\n"  # a broken option or path can be neither searched for nor pasted
VERBS_MARK = "<!-- verbs -->"
WITHOUT_VERBS = "# VERBS\n\n`perfsnap --help` lists them, and `perfsnap VERB --help` has each.\n"


def output_of(*words: str, text: str = "") -> str:
    return subprocess.run(
        words, input=text, stdout=subprocess.PIPE, check=True, encoding="utf-8"
    ).stdout


def describe_verbs(program: str) -> str:
    """A section that holds every verb's --help."""
    verbs = re.findall(r"^  ([a-z]+) ", output_of(program, "--help"), re.MULTILINE)
    return "# VERBS\n\n" + "".join(
        f"## {verb}\n\n{textwrap.indent(output_of(program, verb, '--help'), '    ')}\n"
        for verb in verbs
    )


def as_man_sections(markdown: str, name: str, summary: str) -> str:
    """NAME takes the title's place, and the other headings move up a level."""
    lines = []
    in_code = False
    for line in markdown.splitlines():
        in_code ^= line.startswith("```")
        if not in_code and line.startswith("# "):
            line = f"# NAME\n\n{name} - {summary}\n\n# DESCRIPTION"
        elif not in_code and line.startswith("##"):
            line = line[1:].upper() if line.startswith("## ") else line[1:]
        lines.append(line)
    return "\n".join(lines) + "\n"


def as_definitions(table: re.Match[str]) -> str:
    """A table's rows as a list, which a narrow terminal can show. The first column is the term."""
    headings, _, *rows = (
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table[0].splitlines()
    )
    entries = []
    for term, *cells in rows:
        parts = [cell if heading == "Meaning" or len(cells) == 1 else f"{heading}: {cell}"
                 for heading, cell in zip(headings[1:], cells) if cell]
        entries.append(f"{term}\n: " + "  \n".join(parts) + "\n")
    return "\n".join(entries)


def without_local_links(markdown: str) -> str:
    return re.sub(r"\[([^\]]+)\]\((?!https?:)[^)\s]+\)", r"\1", markdown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowdown", required=True)
    parser.add_argument("--version", required=True)
    parser.add_argument("--summary", help="for a page that has a title and no NAME section")
    parser.add_argument("--program", help=f"whose verbs take the place of {VERBS_MARK}")
    parser.add_argument("source", type=pathlib.Path)
    parser.add_argument("page", type=pathlib.Path, help="NAME.SECTION")
    arguments = parser.parse_args()

    name, section = arguments.page.name.rsplit(".", 1)
    markdown = without_local_links(arguments.source.read_text(encoding="utf-8"))
    verbs = describe_verbs(arguments.program) if arguments.program else WITHOUT_VERBS
    markdown = markdown.replace(VERBS_MARK, verbs)
    markdown = re.sub(r"(^\|.*\n)+", as_definitions, markdown, flags=re.MULTILINE)
    if arguments.summary:
        markdown = as_man_sections(markdown, name, arguments.summary)

    header = {"title": name.upper(), "section": section, "source": f"perfsnap {arguments.version}"}
    options = ["-s", "-Tman", "--out-no-smarty", "--parse-no-intraemph", "--parse-no-super"]
    options += [f"-M{key}={value}" for key, value in header.items()]
    page = output_of(arguments.lowdown, *options, text=markdown)
    page = re.sub(r"^\.TH .*\n", lambda title: title[0] + NO_HYPHENATION, page, flags=re.MULTILINE)
    arguments.page.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
