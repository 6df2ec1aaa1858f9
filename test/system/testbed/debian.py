"""Trees of Debian's packages, fetched from the machine's own apt sources and kept in a cache."""

import contextlib
import fcntl
import hashlib
import os
import pathlib
import shutil
import time

import harness

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache", "perfsnap")

RELEASE = "bookworm"

# For downloads and whole builds on a busy machine. Only a hang should reach it.
PREPARATION_PATIENCE_S = 1800

DOWNLOAD_PAUSES_S = (5, 20)  # before the second and the third try

# Without the option, apt only warns of a source that does not answer.
UPDATE = ["update", "--error-on=any", "-oAcquire::Languages=none"]


def prepare(*words, **options):
    """Long work, which gives way to the tests that run beside it."""
    return harness.run("nice", *words, timeout=PREPARATION_PATIENCE_S, **options)


def outlasting_outages(download):
    for pause_s in DOWNLOAD_PAUSES_S:
        try:
            return download()
        except AssertionError as failure:
            print(f"trying again in {pause_s} s: {failure}")
            time.sleep(pause_s)
    return download()


@contextlib.contextmanager
def locked(folder):
    """Creates a folder, and keeps other test processes out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield folder
    finally:
        os.close(descriptor)


def cached(name, recipe, make):
    """The folder that `make(folder)` filled, now or in an earlier run with the same recipe."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    entry = CACHE / f"{name}-{digest}"

    def make_afresh():
        shutil.rmtree(entry / "partial", ignore_errors=True)
        (entry / "partial").mkdir()
        make(entry / "partial")
        (entry / "partial").rename(entry / "tree")

    with locked(entry):
        if not (entry / "tree").exists():
            outlasting_outages(make_afresh)
    return entry / "tree"


def sources():
    """The lines of a sources.list for those of the machine's sources that are Debian's own."""
    line = "deb $(REPO_URI) $(RELEASE) main"
    targets = harness.run("apt-get", "indextargets", "--format", line, "Origin: Debian").stdout
    assert targets, "apt knows no source of Debian's packages; run apt-get update"
    return list(dict.fromkeys(targets.splitlines()))


def mirror():
    return next(line.split()[1] for line in sources() if line.split()[2] == RELEASE)


def bare_tree(release=RELEASE):
    """Debian with little more than its essential packages, apt and systemd."""
    options = ["--variant=minbase", "--include=systemd,dbus,kmod,procps"]

    def make(tree):
        prepare("unshare", "--mount", "debootstrap", *options, release, tree, mirror())
        prepare("find", tree / "var/cache/apt", tree / "var/lib/apt/lists", "-type", "f", "-delete")

    return cached("bare", [release, options], make)


def fetch_dependencies(root, packages):
    """Fills the apt cache of a tree, so that it can install `packages` without a network."""
    (root / "etc/apt/sources.list").write_text("\n".join(sources()) + "\n")
    for name in "/etc/hosts", "/etc/resolv.conf":
        shutil.copy(name, root / "etc")
    apt = ["chroot", root, "apt-get", "--yes", "--no-install-recommends"]
    outlasting_outages(lambda: prepare(*apt, *UPDATE))
    outlasting_outages(lambda: prepare(*apt, "install", "--download-only", *packages))


class Archive:
    """An apt state of its own, in which nothing is installed."""

    def __init__(self, folder, architecture):
        self.debs = folder / "cache" / "archives"
        for path in folder / "lists", self.debs:
            (path / "partial").mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text("\n".join(sources()) + "\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": folder / "cache",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
        }
        self.options = [f"-o{key}={value}" for key, value in settings.items()]
        prepare("apt-get", *self.options, *UPDATE)

    def fetch_with_dependencies(self, packages):
        prepare("apt-get", *self.options, "install", "--yes", "--download-only", *packages)

    def fetch_kernel(self, architecture):
        metapackage = f"linux-image-cloud-{architecture}"
        words = prepare("apt-cache", *self.options, "depends", metapackage).stdout.split()
        prepare("apt-get", *self.options, "download", words[words.index("Depends:") + 1],
                cwd=self.debs)


def unpacked(architecture, packages=()):
    """Debian's kernel, and `packages` with all they need, unpacked but not set up."""

    def make(tree):
        archive = Archive(tree / "apt", architecture)
        archive.fetch_kernel(architecture)
        archive.fetch_with_dependencies(packages)
        for deb in archive.debs.glob("*.deb"):
            prepare("dpkg-deb", "--extract", deb, tree)
        shutil.rmtree(tree / "apt")
        make_links_relative(tree)

    return cached(architecture, packages, make)


def make_links_relative(tree):
    """A linker that finds libfoo.so dangling takes libfoo.a instead, without a word."""
    for link in [path for path in tree.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(tree / target.relative_to("/"), link.parent))
