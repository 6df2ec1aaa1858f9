"""A copy of the project as a user would get it."""

import shutil

import harness


def clone(destination):
    """Clones from a local git URL. Changes that are not committed yet come along."""
    origin = destination.with_name("origin")
    git = ["git", f"--git-dir={origin}", f"--work-tree={harness.ROOT}"]
    harness.run("git", "init", "--bare", origin)
    harness.run(*git, "add", "--all", cwd=harness.ROOT)
    harness.run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mAll")
    harness.run("git", "clone", origin.as_uri(), destination)
    shutil.rmtree(origin)
    return destination
