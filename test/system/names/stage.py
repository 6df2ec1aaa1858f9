"""Builds programs that burn CPU time on a cue, and reads what a daemon made of them."""

import collections
import os
import pathlib
import re
import subprocess

import harness

PROGRAMS = pathlib.Path(__file__).parent / "programs"
NOBODY = 65534
STRANGER = 54321

# Without the kernel and stacks, the daemon has little to name beside the program under test.
FLAGS = ("-e", "cpu-clock:u", "-F", "999", "-g", "none")

# For a daemon that is frozen: without stacks, the smallest ring holds five seconds at this rate.
ROOMY_RINGS = ("-F", "199")


def build(output, *flags, sources=("cued.c", "hot.c"), compiler="gcc"):
    """Without a PLT, whose stubs have names even in a stripped file, and are hit now and then."""
    output.parent.mkdir(parents=True, exist_ok=True)
    sources = [PROGRAMS / source for source in sources]
    harness.run(compiler, "-O1", "-fno-plt", "-o", output, *sources, *flags, cwd=output.parent)
    return output


def build_library(output, *flags):
    return build(output, "-shared", "-fPIC", *flags, sources=["hot.c"])


def split_debug(program, debug_file, link=False):
    """Strips a program, and keeps what it loses."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    harness.run("objcopy", "--only-keep-debug", program, debug_file)
    harness.run("objcopy", "-S", *[f"--add-gnu-debuglink={debug_file}"] * link, program)
    return debug_file


def build_id(path):
    return re.search(r"Build ID: (\w+)", harness.run("readelf", "-n", path).stdout)[1]


def build_id_path(path):
    return pathlib.Path(".build-id", build_id(path)[:2], build_id(path)[2:] + ".debug")


def line_of(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if comment in line)


def as_user(uid):
    return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")


def in_namespace(script, *flags):
    """A command that runs a shell script in a mount namespace of its own."""
    return ("unshare", "--mount", *flags, "sh", "-ec", script)


def include(program):
    return ("--include", f"program:{program}")


class Actor:
    """A program that says `ready`, and then burns once for each cue."""

    def __init__(self, spawn, *words, **options):
        self.child = spawn(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                           **options)
        assert self.child.stdout.readline() == b"ready\n"
        self.pid = self.child.pid
        while children := harness.children_of(self.pid):
            self.pid = children[0]

    def cue(self):
        self.child.stdin.write(b"\n")
        return self.child.stdout.readline().decode()

    def end(self):
        self.child.communicate(timeout=harness.PATIENCE_S)
        assert self.child.returncode == 0

    def perform(self):
        said = self.cue()
        self.end()
        return said


class Seen:
    """The samples of some processes, by the function that they fell in."""

    def __init__(self, snapshot, **wanted):
        self.snapshot = snapshot
        self.stacks = snapshot.stacks(**wanted)
        self.samples = snapshot.own_samples(**wanted)
        assert self.samples, f"no samples of {wanted}"

    @property
    def top(self):
        return self.samples.most_common(1)[0][0]

    def frames(self, name):
        """The locations in a function, the most sampled first."""
        counts = collections.Counter()
        for stack in self.stacks:
            if stack.frames[0].name == name:
                counts[stack.frames[0]] += stack.samples
        assert counts, (name, self.samples)
        return [frame for frame, _ in counts.most_common()]

    def names_in(self, module):
        return {s.frames[0].name for s in self.stacks if s.frames[0].module == str(module)}

    def is_blank(self, module):
        """Whether the module has samples, and none of them a name."""
        symbols = [s.frames[0].symbol for s in self.stacks if s.frames[0].module == str(module)]
        return {symbol.get("resolved") for symbol in symbols} == {"false"}

    def sources(self, name):
        """For each location in a function, its (function, file name, line)s, innermost first."""
        def chain(frame):
            file = frame.location.get("file", frame.symbol.get("file"))
            levels = [(inlined.get("name"), inlined.get("file"), inlined.get("line"))
                      for inlined in frame.location.iter("Inlined")]
            levels.append((name, file, frame.location.get("line")))
            return tuple((n, os.path.basename(f or ""), int(line or 0)) for n, f, line in levels)

        return {chain(frame) for frame in self.frames(name)}


STEP_IN_HOT = (("step", "hot.c", line_of("hot.c", "in step")),
               ("hot", "hot.c", line_of("hot.c", "in hot")))


class Stage:
    def __init__(self, daemons, spawn, work):
        self.daemons, self.spawn, self.work = daemons, spawn, work

    def daemon(self, *flags, **options):
        """
        It names only the programs below `work`, and those of a further include().

        The tests that run beside this one have programs that crash and stall a symbolizer.
        """
        return self.daemons(*FLAGS, *include(f"{self.work}/*"), *flags, **options)

    def actor(self, *words, **options):
        return Actor(self.spawn, *words, **options)

    def watch(self, *words, flags=(), **options):
        """Runs a program twice, started before the daemon and after it. Gives a Seen for each."""
        early = self.actor(*words, **options)
        daemon = self.daemon(*flags)
        late = self.actor(*words, **options)
        for actor in (early, late):
            actor.cue()
        snapshot = daemon.snapshot()
        for actor in (early, late):
            actor.end()
        assert daemon.stop() == 0, daemon.log()
        return [Seen(snapshot, pid=actor.pid) for actor in (early, late)]


def symbolizers(daemon):
    return harness.children_of(daemon.process.pid, "^perfsnap-symbol")


def status_of(pid):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}
