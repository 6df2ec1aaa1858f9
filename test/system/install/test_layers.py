"""scripts/check-layers, on small source trees."""

import pathlib
import subprocess

import pytest

SCRIPT = pathlib.Path(__file__).parents[3] / "scripts/check-layers"

pytestmark = pytest.mark.unsanitized


def check(folder, includes):
    """`includes` maps a file to the one header that it includes."""
    for name in [*includes.values(), *includes]:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{includes[name]}"\n' if name in includes else "")
    return subprocess.run([SCRIPT, folder], capture_output=True, text=True)


def test_includes_that_point_down_pass(work):
    result = check(work, {"cli/a.c": "cli/a.h", "cli/a.h": "query/x/b.h",
                          "query/x/b.h": "common/c.h", "daemon/service/d.c": "daemon/jobs/e.h"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("includes, fault", [
    ({"common/a.c": "cli/b.h"}, "common/a.c:1 includes cli/b.h, which its layer may not use"),
    ({"cli/a.c": "daemon/jobs/b.h"}, "may not use"),
    ({"client/a.c": "common/spool/b.h"}, "may not use"),
    ({"daemon/jobs/a.c": "daemon/rings/b.h"}, "may not use"),
    ({"cli/x/a.c": "cli/y/b.h", "cli/y/c.c": "cli/x/d.h"}, "a cycle: cli/x -> cli/y -> cli/x"),
    ({"cli/a.c": "cli/b.h", "cli/b.c": "cli/c.h", "cli/c.c": "cli/a.h"},
     "a cycle: cli/a.* -> cli/b.* -> cli/c.* -> cli/a.*"),
    ({"new/a.c": "common/b.h"}, "new/a.c is in no layer"),
    ({"daemon/new/a.c": "common/b.h"}, "daemon/new/a.c is in no layer"),
    ({}, "holds no C"),
])
def test_each_kind_of_fault_fails(work, includes, fault):
    result = check(work, includes)
    assert result.returncode == 1 and fault in result.stdout
