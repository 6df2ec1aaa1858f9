"""How `perfsnap push` groups samples into series and requests, and what the stores make of them."""

import collections
import datetime
import gzip
import json
import shutil
import time

import pytest

import harness
from exporting import made
from exporting.made import SHOP, Samples
from exporting.stores import RateLimiter, Reply, Store
from exporting.test_push import BUSY, MANY, ONE, either_store, push, snapshot, state_file

FIXTURES = harness.ROOT / "test" / "fixtures"
WEB, DB, JOB = "a1" * 32, "b2" * 32, "c3" * 32
POD = "0f3c9a52-7d41-4e6b-9c08-52a1d3e4f567"
POD_SLICE = f"kubepods-burstable-pod{POD.replace('-', '_')}.slice"


@pytest.fixture
def store():
    with Store() as started:
        yield started


def programs(count, stacks=1, depth=1):
    return [Samples([*(f"caller_{level}" for level in range(1, depth)), f"work_{number}_{stack}"],
                    1, program=f"program{number}", pid=1000 + number, cgroup="/user.slice")
            for number in range(count) for stack in range(stacks)]


def paths_of(rows):
    return sum((collections.Counter({";".join(at.name for at in row.path): row.count})
                for row in rows), collections.Counter())


def samples_by(store, *names):
    totals = collections.Counter()
    for each in store.stored:
        totals[tuple(each.labels.get(name) for name in names)] += each.samples
    return totals


def once_each(count, but=()):
    return {(f"program{number}",): 1 for number in range(count) if number not in but}


@either_store
@pytest.mark.parametrize("count, requests", [(130, 1), (300, 2)])
def test_a_request_holds_many_series(work, store, kind, count, requests):
    snapshot(work, programs(count))
    push(work, store, "--store", kind)
    assert samples_by(store, "service_name") == once_each(count)
    assert (store.requests, store.copies) == (requests, 0)


@pytest.mark.slow
def test_a_minute_of_130_programs_takes_under_5_s_though_each_request_is_held(work, store):
    snapshot(work, programs(130, stacks=50, depth=20))
    store.hold_s = 0.5
    started = time.monotonic()
    push(work, store)
    took_s = time.monotonic() - started
    print(f"{store.requests} requests in {took_s:.2f} s")
    assert took_s < 5 and sum(each.samples for each in store.stored) == 130 * 50


def test_requests_keep_to_pyroscopes_rate(work, store):
    wordy = [Samples([f"{number}{'x' * 15_000}"], 1, program=f"program{number}", pid=number + 1,
                     cgroup="/") for number in range(400)]
    snapshot(work, wordy)
    push(work, store)
    assert samples_by(store, "service_name") == once_each(400)
    assert (store.requests, store.copies) == (6, 0)


@either_store
@pytest.mark.parametrize("bad", [0, 13, 31])
def test_one_invalid_series_is_found_in_few_requests_and_the_rest_is_kept(work, store, kind, bad):
    snapshot(work, programs(32))
    store.refused_service = f"program{bad}"
    result = push(work, store, "--store", kind, status=1)
    assert samples_by(store, "service_name") == once_each(32, but=[bad])
    assert json.loads(result.stdout)["samples"] == {"sent": 31, "refused": 1}
    assert result.stderr.count("refused") == 1 and f"of program{bad} were" in result.stderr
    assert store.requests <= 2 * 5 + 3


def test_a_store_that_refuses_every_series_is_asked_about_once_for_each(work, store):
    snapshot(work, programs(32), minutes_ago=90)
    assert push(work, store, "--max-age", 0, status=1).counts == {"refused": 1}
    assert store.requests == 5 + 32


@pytest.mark.parametrize("limit, value", [("max_samples", 60), ("max_profile_bytes", 4000)])
def test_a_series_that_is_too_large_is_cut_and_its_neighbours_count_once(work, store, limit, value):
    rows = programs(6)
    rows[3:3] = MANY
    snapshot(work, rows)
    setattr(store, limit, value)
    assert push(work, store).counts == {"sent": 1}
    assert store.paths() == paths_of(rows)


def test_a_piece_whose_reply_was_lost_is_cut_the_same_in_the_next_run(work, store):
    snapshot(work, MANY)
    store.max_samples = 60
    answer = store.answer_as_pyroscope

    def lose_the_second_success(headers, body):
        reply = answer(headers, body)
        return Reply(504) if (len(store.stored), store.copies) == (2, 0) else reply

    store.answer_as_pyroscope = lose_the_second_success
    push(work, store, status=1)
    push(work, store)
    assert (store.paths(), store.copies) == (paths_of(MANY), 1)


def test_a_request_that_the_rate_limit_cuts_short_is_repeated_in_halves(work, store):
    snapshot(work, programs(8))
    push(work, store)
    size = sum(len(each.raw) + len("".join([*each.labels, *each.labels.values()]))
               for each in store.stored)
    store.stored.clear()
    store.limiter = RateLimiter(burst=size * 3 // 4)
    assert push(work, store, "--again", "--retries", 3).counts == {"sent": 1}
    assert samples_by(store, "service_name") == once_each(8) and store.copies > 0


def test_only_the_series_that_breaks_the_store_is_given_up(work, store):
    snapshot(work, programs(8))
    store.refused_service = "program5"
    answer = store.answer_as_pyroscope
    store.answer_as_pyroscope = lambda *request: (
        Reply(200) if answer(*request).status == 200 else Reply(500, b"panic"))
    for _ in range(4):
        assert push(work, store, status=1).counts == {"waiting": 1}
    assert push(work, store, status=1).counts == {"refused": 1}
    assert samples_by(store, "service_name") == once_each(8, but=[5])


@pytest.mark.parametrize("minutes", [60, 24 * 60])
def test_a_long_snapshot_is_as_old_as_its_end(work, store, minutes):
    snapshot(work, ONE, minutes + 50, seconds=minutes * 60)
    snapshot(work, ONE, minutes + 58, seconds=minutes * 60)
    assert push(work, store).counts == {"sent": 1, "expired": 1}
    assert [each.duration_ns for each in store.stored] == [minutes * 60 * 10**9]


def window(work, rows, host, start_ms, end_ms):
    """A snapshot whose times have milliseconds, as the daemon's do."""
    start, end = (made.START + datetime.timedelta(milliseconds=ms) for ms in (start_ms, end_ms))
    plain = made.snapshot(work, rows, host=host)
    text = gzip.decompress(plain.read_bytes()).decode()
    for key, old, new in ("start", "12", start), ("end", "13", end):
        text = text.replace(f'{key}="2026-03-01T03:{old}:00.000Z"',
                            f'{key}="{new:%FT%T}.{new.microsecond // 1000:03}Z"')
    (work / "in").mkdir(exist_ok=True)
    (work / "in" / f"{host}-{start_ms}.xml").write_text(text)


def test_parcas_graph_shows_the_cpus_in_use(work, store):
    """A sample stands for 20 ms, so each host's 300 a minute are a tenth of a CPU."""
    for minute in range(4):
        for host, late_ms in ("web1", 3), ("web2", 41):
            window(work, [*SHOP, *MANY], host, minute * 60_000 + late_ms + minute,
                   (minute + 1) * 60_000 + late_ms + minute + 1)
    push(work, store, "--store", "parca", "--max-samples", 120)
    for step_s in 1, 15 * 60 / 170, 21.2, 60, 120:  # 170 points are what a wide screen asks for
        heights = list(store.graph(step_s).values())
        assert heights == pytest.approx([0.2] * (2 if step_s == 120 else 4), rel=0.001)
    assert list(store.graph(5, host="web2").values()) == pytest.approx([0.1] * 4, rel=0.001)


def test_parcas_graph_adds_up_snapshots_shorter_than_a_second(work, store):
    for start_ms in range(0, 2000, 250):
        window(work, ONE, "web1", start_ms, start_ms + 250)
    push(work, store, "--store", "parca")
    for step_s in 1, 2:
        assert set(store.graph(step_s).values()) == {10 * 20 / 250}


def running(program, pid, cgroup):
    return [Samples([f"{program}_{pid}", f"step_{step}"], step, program=program, pid=pid,
                    cgroup=cgroup) for step in (1, 2, 3)]


# The half-pushed fixtures were made from these, so they must not change.
NODE = [
    *running("nginx", 10, f"/system.slice/docker-{WEB}.scope"),
    *running("postgres", 11, f"/system.slice/containerd.service/{POD_SLICE}:cri-containerd:{DB}"),
    *running("nginx", 12, f"/kubepods/burstable/pod{POD}/{JOB}"),
    *running("containerd", 13, "/system.slice/containerd.service"),
    *running("nginx", 14, "/user.slice"),
    *running("app", 15, "/system.slice/shop.service"),
]
CONTAINER_LABELS = "service_name", "container_id", "k8s_pod_uid"


@either_store
def test_containers_and_pods_are_labels(work, store, kind):
    snapshot(work, NODE)
    push(work, store, "--store", kind)
    assert samples_by(store, *CONTAINER_LABELS) == {
        ("nginx", WEB, None): 6, ("postgres", DB, POD): 6, ("nginx", JOB, POD): 6,
        ("containerd", None, None): 6, ("nginx", None, None): 6, ("shop", None, None): 6}


def test_container_labels_can_be_left_out(work, store):
    snapshot(work, NODE)
    push(work, store, "--no-container-labels")
    assert samples_by(store, *CONTAINER_LABELS) == {
        ("nginx", None, None): 18, ("postgres", None, None): 6, ("containerd", None, None): 6,
        ("shop", None, None): 6}


def test_a_users_label_gives_way_only_in_a_container(work, store):
    snapshot(work, NODE[:3] + NODE[-3:], labels={"container.id": "mine"})
    push(work, store)
    assert samples_by(store, "container_id", "label_container_id") == {
        (WEB, "mine"): 6, ("mine", None): 6}


def test_a_snapshot_is_finished_in_the_series_that_it_was_begun_in(work, store):
    snapshot(work, NODE)
    store.script = [None, None, BUSY]
    push(work, store, "--store", "parca", "--max-samples", 2, status=1)
    push(work, store, "--store", "parca", "--no-container-labels")
    assert store.paths() == paths_of(NODE)


@pytest.mark.parametrize("fixture", ["half-pushed-1", "half-pushed-2"])
def test_what_an_earlier_version_half_pushed_arrives_exactly_once(work, store, fixture):
    """`received.json` is what the store had got when that version wrote `state`, and stopped."""
    (work / "in").mkdir()
    push(work, store, "--store", "parca")
    shutil.copy(FIXTURES / fixture / "state", state_file(work))
    shutil.copy(*(FIXTURES / fixture).glob("*.xml.gz"), work / "in")
    received = collections.Counter(json.loads((FIXTURES / fixture / "received.json").read_text()))

    store.script = [None, BUSY]
    push(work, store, "--store", "parca", "--max-samples", 1, status=1)
    assert push(work, store, "--store", "parca").counts == {"sent": 1}
    assert received and received + store.paths() == paths_of(NODE)

    made.snapshot(work / "in", NODE, host="later")
    assert push(work, store, "--store", "parca").counts == {"earlier": 1, "sent": 1}
    assert store.samples(host="later", k8s_pod_uid=POD) == 12


def note_as_begun_by_release_1_0(work, store, stacks_sent):
    """A run that finds the one snapshot too old gives away its key."""
    push(work, store, "--max-age", "1s", status=1)
    key = state_file(work).read_text().split("expired ")[1].split()[0]
    state_file(work).write_text(
        f"perfsnap-push 1\nbegun {key} {int(time.time())} {stacks_sent} 0 0\n")


def test_what_release_1_0_began_keeps_the_snapshots_start_as_its_timestamp(work, store):
    """Only by that does Pyroscope know the piece that was in flight for a copy."""
    start = made.minutes_ago(40).replace(microsecond=0)
    made.snapshot(work / "in", programs(3), start=start, seconds=30 * 60)
    note_as_begun_by_release_1_0(work, store, 1)
    assert push(work, store, "--max-age", "30min", status=1).counts == {"expired": 1}
    assert push(work, store).counts == {"sent": 1}
    assert samples_by(store, "service_name") == once_each(3, but=[0])
    assert {each.time_ns for each in store.stored} == {int(start.timestamp()) * 10**9}


def test_release_1_0_sent_a_stack_from_the_vdso_with_the_kernels(work, store):
    kernel, vdso = (Samples([made.At("work", f"[{name}]")], 1, program=name, exe=None, pid=pid,
                            cgroup="/") for name, pid in [("kernel", 7), ("vdso", 2000)])
    snapshot(work, [kernel, *programs(1), vdso])
    note_as_begun_by_release_1_0(work, store, 2)
    push(work, store)
    assert samples_by(store, "service_name") == once_each(1)
