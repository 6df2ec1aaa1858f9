"""Functions, lines and inlined calls agree with tools that we did not write."""

import pytest

from names import crosscheck


@pytest.mark.unsanitized
def test_every_difference_is_of_a_known_kind(work):
    for path in crosscheck.build_inputs(work):
        kinds = crosscheck.compare(path, 500)
        assert kinds[crosscheck.UNEXPLAINED] == [], path
        assert kinds["same"] or path.name == "node", path
