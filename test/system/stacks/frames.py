"""What the stacks of programs/frames.c must be."""

import collections

# Who calls each function, as seen from inside the program: library frames may lie between.
CASES = "assembly callback kernel plt realigned recursion signalled spawn thread vdso".split()
CUT_SHORT = ["huge", "other_stack"]
CALLERS = {
    "main": {"_start"},
    "repeat": {"main"},
    **{case: {"repeat"} for case in CASES + CUT_SHORT},
    "compare": {"callback"},
    "handler": {"signalled", "other_stack"},
    "variable": {"realigned"},
    "descend": {"descend", "recursion"},
    "multiply": {"assembly"},
    "leaf": {"compare", "handler", "variable", "descend", "huge", "worker", "assembly"},
    "worker": set(),
    "_start": set(),
}


def own_functions(stack):
    names = (frame.name.split(".")[0] for frame in stack.frames if frame.module.endswith("/frames"))
    return [name for name in names if name in CALLERS]


def assert_no_frame_is_invented(stacks):
    for stack in stacks:
        names = own_functions(stack)
        for callee, caller in zip(names, names[1:]):
            assert caller in CALLERS[callee], names
        if names and not stack.truncated:
            assert names[-1] in ("_start", "worker"), names


def samples_by_outcome(stacks, wanted):
    """Samples in the stacks that `wanted` picks, by whether they are truncated."""
    samples = collections.Counter()
    for stack in filter(wanted, stacks):
        samples[stack.truncated] += stack.samples
    return samples


def assert_whole(stacks, wanted, what):
    """The kernel copies no stack while it faults a page of it in, so a few are always cut."""
    samples = samples_by_outcome(stacks, wanted)
    assert samples[False] > 10 * samples[True], (what, samples)


def assert_every_case_reaches_its_root(stacks):
    def passes(*names):
        return lambda stack: set(names) <= set(own_functions(stack))

    def starts(test):
        return lambda stack: test(stack.frames[0])

    assert_no_frame_is_invented(stacks)
    for function in ("assembly", "compare", "variable", "worker", "spawn"):
        assert_whole(stacks, passes(function), function)
    assert_whole(stacks, passes("handler", "signalled"), "a signal frame")
    assert_whole(stacks, starts(lambda frame: frame.module == "[vdso]"), "the vdso")
    assert_whole(stacks, starts(lambda frame: frame.name.endswith("@plt")), "the PLT")
    assert_whole(
        stacks,
        lambda stack: stack.frames[0].module == "[kernel]" and "kernel" in own_functions(stack),
        "a system call",
    )
    assert_whole(stacks, lambda stack: own_functions(stack).count("descend") == 300, "recursion")
    assert_whole(stacks, own_functions, "the whole program")


def assert_every_step_is_exact(stepper_output):
    *differences, summary = stepper_output.splitlines()
    steps = {key: int(value) for key, value in (word.split("=") for word in summary.split())}
    assert differences == []
    assert steps["exact"] > 10000 and steps["short"] == steps["wrong"] == 0
