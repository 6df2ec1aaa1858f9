"""The page of a profile that another program wrote."""

from querying.pprof_files import by_hand

HEAP = ["inuse_objects/count", "inuse_space/bytes"]


def test_it_has_no_timeline_and_says_what_the_file_lacks(show, work):
    heap = by_hand(work / "heap", {"main;grow": [3, 3072], "main": [1, 1024]}, types=HEAP)
    page = show("export", heap, "-o")
    assert page.text("#subject") == ""
    assert page.text("#summary") == (
        "inuse_space: 4.0 KB · the file has no date, duration, times of samples, count of samples, "
        "host, programs, pids, threads, cgroups, CPUs")
    assert not page.find("#timelines").is_displayed()
    assert not page.find("#process").is_displayed()
    assert page.cells("#functions tbody tr")[0][:5] == [
        "75.0%", "3.0 KB", "75.0%", "3.0 KB", "grow"]


def test_a_difference_without_samples_has_no_noise(show, work):
    before = by_hand(work / "before", {"main": [1, 1000]}, types=HEAP)
    after = by_hand(work / "after", {"main": [1, 1001]}, types=HEAP)
    page = show("diff", before, after, "--html")
    assert page.text("#summary").startswith("inuse_space per run: 1000 B → 1001 B: +1 B (0.1%) · ")
