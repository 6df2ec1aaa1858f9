"""A text file as editors, shells and archives leave it."""

import codecs
import gzip

SAVED = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF and trailing blanks": lambda text: text.replace("\n", " \t\r\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16 in gzip":
        lambda text: gzip.compress(codecs.BOM_UTF16_BE + text.encode("utf-16-be")),
}

HOSTILE_NAME = "</script><img src=x onerror=alert(1)>\"'&\x1b[2J\u202e"
