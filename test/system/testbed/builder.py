"""A release of Debian in which perfsnap is built with that release's compiler and libraries."""

import filecmp
import shutil

import harness

from . import debian

CHECKOUT = "usr/src/perfsnap"

# $0 is the tree, $1 the script, $2 ccache's folder, and $3 says whether changes to the tree last.
# It takes pivot_root, as the kernel refuses user namespaces under chroot.
ENTER = f"""
    mount -t tmpfs tmpfs "$0/mnt" && cd "$0/mnt" && mkdir root upper work
    if [ "$3" = lasting ]; then
        mount --bind .. root
    else
        mount -t overlay -o lowerdir=..,upperdir=upper,workdir=work overlay root
    fi
    cd root
    for folder in dev proc sys; do mount --rbind /$folder $folder; done
    mkdir -p "$2" var/cache/ccache && mount --bind "$2" var/cache/ccache
    pivot_root . mnt && umount --lazy /mnt && cd /{CHECKOUT}
    exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin \\
        CCACHE_DIR=/var/cache/ccache CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 bash -ec "$1" 2>&1
"""


class Builder:
    """The tree stays in the cache with its packages and its build folder, for the next run."""

    def __init__(self, release):
        def make(tree):
            harness.run("cp", "--archive", f"{debian.bare_tree(release)}/.", tree)

        self.root = debian.cached("builder", release, make)
        self.checkout = self.root / CHECKOUT

    def update(self):
        """Brings in the project's files. Those that have not changed keep their times."""
        for name in "/etc/hosts", "/etc/resolv.conf":
            shutil.copy(name, self.root / "etc")
        # The tree uses this machine's mirror, so it judges the mirror's dates as this machine does.
        keys = "Acquire::Check-Date", "Acquire::Check-Valid-Until"
        settings = harness.run("apt-config", "dump", *keys).stdout
        (self.root / "etc/apt/apt.conf.d/dates").write_text(settings)
        listed = harness.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard",
                             cwd=harness.ROOT).stdout
        for name in listed.split("\0"):
            source, copy = harness.ROOT / name, self.checkout / name
            if source.is_file() and not (copy.exists() and filecmp.cmp(source, copy, False)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy)

    def words(self, script, lasting=True):
        ccache = harness.run("ccache", "--get-config", "cache_dir").stdout.strip()
        return ["unshare", "--mount", "sh", "-ec", ENTER, self.root, script, ccache,
                "lasting" if lasting else "passing"]

    def run(self, script, lasting=True):
        """Runs a script as root in the checkout, and returns all that it printed."""
        result = debian.prepare(*self.words(script, lasting), status=None)
        assert result.returncode == 0, result.stdout[-20000:] + result.stderr
        return result.stdout
