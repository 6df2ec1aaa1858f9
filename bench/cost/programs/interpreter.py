"""Does the sort of work that a web service does, for ever, and prints a byte for each round."""

import ast
import collections
import json
import os
import pathlib
import re
import zlib


def serve(source: str) -> None:
    words = collections.Counter(re.findall(r"[A-Za-z_]\w+", source))
    rows = [{"word": word, "count": count, "share": count / 7} for word, count in words.items()]
    rows.sort(key=lambda row: str(row["word"]).lower())
    reply = json.dumps(rows)
    json.loads(zlib.decompress(zlib.compress(reply.encode(), 1)))
    sum(1 for _ in ast.walk(ast.parse(source)))


if __name__ == "__main__":
    text = pathlib.Path(json.decoder.__file__).read_text()
    while True:
        serve(text)
        os.write(1, b"\n")
