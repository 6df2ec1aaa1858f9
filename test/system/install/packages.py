"""Builds the Debian packages, and puts them in a container that can install them."""

import os

import harness
from testbed import debian


def build(checkout):
    """Returns the folder that holds them."""
    # The packaging is tested, not the code's speed. These flags halve the build's time.
    environment = {**os.environ, "DEB_BUILD_OPTIONS": "noautodbgsym",
                   "DEB_CFLAGS_APPEND": "-g1 -Og"}
    debian.prepare("dpkg-buildpackage", "-b", "--no-sign", cwd=checkout, env=environment)
    return checkout.parent


def stock(container, name, folder):
    """Copies a folder's packages to /NAME, and fetches what they depend on."""
    debs = list(folder.glob("*.deb"))
    (container.root / name).mkdir()
    harness.run("cp", *debs, container.root / name)
    debian.fetch_dependencies(container.root, [f"/{name}/{deb.name}" for deb in debs])
