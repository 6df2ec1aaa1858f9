"""Other users, for the tests of who may do what."""

import contextlib
import os

import pytest

# Numbers that need no entry in /etc/passwd or /etc/group.
USER, OTHER_USER, USE_GROUP, MANAGE_GROUP = 64101, 64102, 64201, 64202
GROUP_FLAGS = ("--group", USE_GROUP, "--manage-group", MANAGE_GROUP)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users, or mounts")


@contextlib.contextmanager
def acting_as(user, *groups):
    """Connections made and files opened inside have these credentials."""
    former = os.getgroups()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(former)
