#!/usr/bin/python3
"""Prints the ten functions with the largest own share of a snapshot's first event."""

import gzip
import sys
import xml.etree.ElementTree as ElementTree

path = sys.argv[1]
with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as file:
    profile = ElementTree.parse(file).getroot()


def weight(element: ElementTree.Element) -> int:
    counts = element.iterfind("SampleInfo/Count[@event='0']")
    return sum(int(count.attrib["weight"]) for count in counts)


sampled = [symbol for symbol in profile.iter("SymbolData") if weight(symbol) > 0]
for symbol in sorted(sampled, key=weight, reverse=True)[:10]:
    print(f"{weight(symbol) / weight(profile):6.1%}  {symbol.get('name')}")
