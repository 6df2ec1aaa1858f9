"""Folders gathered from many hosts answer without any server."""

import re

import harness
from exporting import made
from exporting.made import SHOP, Samples


def test_hosts_are_ranked_and_compared(work):
    made.snapshot(work / "web1", SHOP)
    made.snapshot(work / "web2", [*SHOP, Samples(["main", "leak"], 300)], host="web2")

    report = harness.perfsnap("report", "--by", "host", work).stdout
    assert re.findall(r"^ *([\d.]+)% .* (web\d)$", report, re.M) == [
        ("80.0", "web2"), ("20.0", "web1")]
    diff = harness.perfsnap("diff", "--before", work / "web1", "--after", work / "web2").stdout
    assert re.search(r"^ *\+0\.10* .* leak +app$", diff, re.M)
