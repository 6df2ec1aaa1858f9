"""The daemons of these tests read every runtime."""

import functools

import pytest


@pytest.fixture
def daemons(daemons):
    return functools.partial(daemons, runtimes="all")
