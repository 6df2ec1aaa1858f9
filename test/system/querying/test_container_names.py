"""The cgroups of containers and pods are short in text, whole in JSON, and can be typed back."""

import pytest

from exporting import made
from querying.documents import START, ask, ask_json
from querying.test_explain import run_as_printed, write_incidents

WEB, DB, TWIN = "3f2a9c1b7d4e" + "5" * 52, "9b8c7d6e5f4a" + "6" * 52, "0123456789ab"
UID = "72f7f152-440c-46ac-9084-e0fc1d8a910c"
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice"
IN_POD = f"{POD}/cri-containerd-{DB}.scope"
SHOWN = {
    f"/system.slice/docker-{WEB}.scope": "docker:3f2a9c1b7d4e",
    IN_POD: "pod:72f7f152/9b8c7d6e5f4a",
    **{path: path for path in (f"/docker/{TWIN}{'a' * 52}", f"/docker/{TWIN}{'b' * 52}",
                               f"/machine.slice/libpod-conmon-{WEB}.scope", "/cron.service")},
}


def write(folder, factor=1):
    return made.snapshot(folder, [
        made.Samples(["main"], factor * (900 - 100 * i), pid=10 + i, tid=10 + i, cgroup=path)
        for i, path in enumerate(SHOWN)])


def last_words(text):
    return {line.split()[-1] for line in text.splitlines() if line.strip()}


def selected(name, path):
    rows = ask_json("report", "--by", "cgroup", "--cgroup", name, path)["rows"]
    return [row["name"] for row in rows]


def test_what_a_report_shows_selects_that_cgroup_alone(work):
    snapshot = write(work / "in")
    assert set(SHOWN.values()) <= last_words(ask("report", "--by", "cgroup", snapshot).stdout)
    for path, name in SHOWN.items():
        assert selected(name, snapshot) == [path]
    assert selected(WEB[:12], snapshot) == [f"/system.slice/docker-{WEB}.scope"]
    assert selected(UID, snapshot) == selected(f"containerd://{DB}", snapshot) == [IN_POD]


def test_json_keeps_the_path_and_gains_the_ids(work):
    rows = {row["name"]: row
            for row in ask_json("report", "--by", "cgroup", write(work / "in"))["rows"]}
    assert set(rows) == set(SHOWN)
    assert [rows[IN_POD][key] for key in ("container_id", "container_runtime", "pod_uid")] == [
        DB, "containerd", UID]
    assert "container_id" not in rows[f"/machine.slice/libpod-conmon-{WEB}.scope"]


def test_diff_has_the_same_names(work):
    words = "diff", "--by", "cgroup", write(work / "before"), write(work / "after", 3)
    assert set(SHOWN.values()) <= last_words(ask(*words).stdout)
    changes = ask_json(*words)["functions"]
    assert {row["name"]: row.get("pod_uid") for row in changes} == {
        **dict.fromkeys(SHOWN), IN_POD: UID}


@pytest.fixture
def throttled(work):
    path = write_incidents(work / "incidents.xml")
    path.write_text(path.read_text().replace("/small.service", IN_POD))
    return path


@pytest.mark.parametrize("verb", [
    "resources --timeline", "report", "export --format html -o -",
    f"top -n 1 --by cgroup --since {START:%FT%TZ} -d 10min"])
def test_a_throttled_container_is_short_wherever_it_is_read(throttled, verb):
    text = ask(*verb.split(), throttled).stdout
    assert SHOWN[IN_POD] in text and DB not in text


def test_explain_names_the_container_and_its_command_runs(throttled):
    (finding,) = (finding for finding in ask_json("explain", throttled)["findings"]
                  if finding["kind"] == "throttled")
    assert SHOWN[IN_POD] in finding["summary"]
    assert (finding["cgroup"], finding["container_id"]) == (IN_POD, DB)
    assert SHOWN[IN_POD] in run_as_printed(finding["command"])
