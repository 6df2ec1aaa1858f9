"""`perfsnap push --store otlp`, against a server that holds it to the specification."""

import dataclasses
import email.utils
import json
import shutil
import time

import pytest

import harness
from exporting import made
from exporting.made import SHOP, Samples
from exporting.otlp_decoder import path_of, totals
from exporting.otlp_store import OtlpStore, failure, partial_success
from exporting.stores import HANG_UP, Reply
from exporting.test_otlp import CONTAINER, FAULTS, IN_POD, PERIOD_NS, POD, SHOP_PATHS

WEB_PAGE = {"Content-Type": "text/html"}
MANY = [Samples(["main", f"function_{number}"], 1, pid=1 + number % 4, tid=number)
        for number in range(120)]


@pytest.fixture
def store():
    with OtlpStore() as started:
        yield started


def push(work, store, *words, status=0):
    result = harness.perfsnap("push", "--store", "otlp", "--url", store.url, "--json", "--retries",
                              0, "--state-dir", work / "state", "--timeout", harness.PATIENCE_S,
                              work / "in", *words, env={"no_proxy": "*"}, status=status)
    result.json = json.loads(result.stdout)
    result.counts = {name: count for name, count in result.json["snapshots"].items() if count}
    return result


def test_a_snapshot_is_one_request_and_is_sent_once(work, store):
    made.snapshot(work / "in", [*SHOP, made.IDLE, FAULTS, IN_POD], labels={"role": "tills"})
    assert push(work, store).json["samples"] == {"sent": 112, "refused": 0}
    assert totals(store.stored, path_of) == {**SHOP_PATHS, "main;reply": 5}
    assert store.shown(lambda each: (each.resource["service.name"], each.resource["process.pid"],
                                     each.attributes["thread.id"])) == {
        ("process_cpu:cpu", ("shop", 812, 815)): 64 * PERIOD_NS,
        ("process_cpu:cpu", ("shop", 812, 816)): 6 * PERIOD_NS,
        ("process_cpu:cpu", ("gzip", 900, 900)): 30 * PERIOD_NS,
        ("process_cpu:cpu", ("api", 70, 70)): 5 * PERIOD_NS,
        ("page_faults:page_faults", ("shop", 812, 815)): 700}
    assert totals(store.stored, lambda each: tuple(map(each.resource.get, [
        "host.name", "role", "container.id", "k8s.pod.uid"]))) == {
            ("web1", "tills", None, None): 100, ("web1", "tills", CONTAINER, POD): 5}
    assert {(each.time_ns / 1e9, each.duration_ns / 1e9) for each in store.stored} == {
        (made.START.timestamp(), 60)}
    assert push(work, store).counts == {"earlier": 1} and len(store.bodies) == 1


def test_the_cpus_of_one_stack_stay_apart(work, store):
    made.snapshot(work / "in", [Samples(["main"], 3, cpu=0), Samples(["main"], 4, cpu=1)])
    push(work, store)
    assert totals(store.stored, lambda each: each.attributes["cpu.logical_number"]) == {0: 3, 1: 4}


def test_without_container_labels_a_resource_is_a_service(work, store):
    made.snapshot(work / "in", [*SHOP, IN_POD, dataclasses.replace(IN_POD, pid=71, tid=71)])
    push(work, store, "--no-container-labels")
    assert totals(store.stored, lambda each: each.resource["service.name"]) == {
        "shop": 70, "gzip": 30, "api": 10}
    assert {key for each in store.stored for key in [*each.resource, *each.attributes]} == {
        "service.name", "host.name", "host.id", "host.arch", "os.type", "perfsnap.stack.truncated"}


def test_waiting_goes_without_what_was_waited_on(work, store):
    (work / "in").mkdir()
    shutil.copy(made.WAITING, work / "in")
    push(work, store, "--waiting")
    assert store.shown(lambda each: each.attributes["perfsnap.wait.kind"]) == {
        ("off_cpu:off_cpu", "disk"): 3 * 10**9}
    assert b"app.db" not in store.bodies[0]


def test_no_request_is_above_the_size_limit(work, store):
    made.snapshot(work / "in", MANY)
    push(work, store, "--max-size", "2K")
    assert max(map(len, store.bodies)) <= 2048
    assert totals(store.stored, path_of) == {f"main;function_{n}": 1 for n in range(len(MANY))}


@pytest.mark.parametrize("reply", [failure(413, ""), failure(400, "http: request body too large")])
def test_what_is_too_large_for_the_server_is_split(work, store, reply):
    made.snapshot(work / "in", [dataclasses.replace(row, tid=1) for row in MANY])
    store.max_request_bytes, store.too_large = 2000, reply
    assert push(work, store).counts == {"sent": 1}
    assert totals(store.stored, path_of) == {f"main;function_{n}": 1 for n in range(len(MANY))}


def test_a_warning_is_shown_and_is_a_success(work, store):
    made.snapshot(work / "in", SHOP)
    store.script = [partial_success(0, "send less \x1b[2Joften")]
    result = push(work, store)
    assert result.counts == {"sent": 1}
    assert "send less" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("reply, said", [
    (partial_success(1, "too old"), "rejected 1 of the request's profiles: too old"),
    (partial_success(1, "long " * 5000), "the reply is too long"),
    (Reply(200, b"\x0a\x7f"), "is not OTLP's"),
    (failure(400, "bad\x1b[2J data"), "HTTP 400: bad"),
    (Reply(400, b"outside of ingestion window\n"), "HTTP 400: outside of ingestion window"),
    *((failure(status, "no"), f"HTTP {status}: no") for status in [408, 422, 500, 507]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_may_not_be_retried_is_never_sent_again(work, store, reply, said):
    made.snapshot(work / "in", SHOP)
    made.snapshot(work / "in", [IN_POD], start=made.minutes_ago(2))
    store.script = [reply]
    result = push(work, store, "--retries", 3, status=1)
    assert result.counts == {"refused": 1, "sent": 1}
    assert said in result.stderr and "\x1b" not in result.stderr
    assert push(work, store).counts == {"earlier": 2} and len(store.bodies) == 2


@pytest.mark.parametrize("reply", [failure(429, "busy"), failure(503, "busy"), HANG_UP,
                                   Reply(502, b"<html>", WEB_PAGE), Reply(504)])
def test_what_may_be_retried_is_kept_and_sent_as_it_was(work, store, reply):
    made.snapshot(work / "in", SHOP)
    store.script = [reply]
    assert push(work, store, status=1).counts == {"waiting": 1}
    assert push(work, store).counts == {"sent": 1}
    assert store.bodies[0] == store.bodies[1] and totals(store.stored, path_of) == SHOP_PATHS


def test_a_retry_waits_as_long_as_it_is_told(work, store):
    made.snapshot(work / "in", SHOP)
    store.script = [failure(503, "busy", **{"Retry-After": "1"})]
    start = time.monotonic()
    assert push(work, store, "--retries", 1).counts == {"sent": 1}
    assert time.monotonic() - start > 1


def test_a_distant_date_to_retry_is_left_to_a_later_run(work, store):
    made.snapshot(work / "in", SHOP)
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    store.script = [failure(429, "busy", **{"Retry-After": date})]
    assert push(work, store, "--retries", 3, status=1).counts == {"waiting": 1}
    assert len(store.bodies) == 1


@pytest.mark.parametrize("reply, said", [
    (failure(401, "who are you?"), "who are you?; check --token-file"),
    (Reply(404, b"404 page not found"), "that the server takes the profiles of OTLP 1."),
    (Reply(200, b"<html>", WEB_PAGE), "a web page; check --url")])
def test_a_wrong_setting_stops_the_run_and_loses_nothing(work, store, reply, said):
    made.snapshot(work / "in", SHOP)
    store.script = [reply]
    assert said in push(work, store, "--retries", 3, status=1).stderr and len(store.bodies) == 1
    assert push(work, store).counts == {"sent": 1}
