"""`perfsnap push`, against a server that holds it to the stores' rules."""

import base64
import json
import re
import shutil
import socket
import ssl
import threading
import urllib.parse

import pytest

import harness
from exporting import made, otlp_store
from exporting.made import SHOP, At, Samples
from exporting.stores import HANG_UP, Reply, Store

ONE = [Samples(["main", "scan"], 10)]
MANY = [Samples(["main", f"function_{number}"], 1) for number in range(200)]
BUSY = Reply(503, b"no healthy upstream")
either_store = pytest.mark.parametrize("kind", ["pyroscope", "parca"])


@pytest.fixture
def store():
    with Store() as started:
        yield started


def words_for(work, url):
    return ["push", "--url", url, "--state-dir", work / "state", "--retries", 0,
            "--timeout", harness.PATIENCE_S, work / "in"]


def push(work, store, *words, env=(), **options):
    result = harness.perfsnap(*words_for(work, store.url), "--json", *words,
                              env={"no_proxy": "*", **dict(env)}, **options)
    if result.stdout:
        counts = json.loads(result.stdout)["snapshots"]
        result.counts = {name: count for name, count in counts.items() if count}
    return result


def snapshot(work, rows, minutes_ago=2, **details):
    return made.snapshot(work / "in", rows, start=made.minutes_ago(minutes_ago), **details)


def state_file(work):
    [path] = (work / "state").glob("push-" + "?" * 16)
    return path


@either_store
def test_each_service_and_event_is_a_labelled_series(work, store, kind):
    worker = Samples([At("kthread", "[kernel]")], 3, program="kworker/0:1", exe=None, pid=7,
                     cgroup="/")
    faults = Samples(["main", "grow"], 7, event="page-faults")
    snapshot(work, [*SHOP, made.IDLE, worker, faults], labels={"role": "tills"})

    result = push(work, store, "--store", kind, "--tenant", "ops", "--header", "X-Team: a b")
    assert result.counts == {"sent": 1}
    assert json.loads(result.stdout)["samples"] == {"sent": 110, "refused": 0}
    assert {(each.labels["__name__"], each.labels["service_name"]):
            sum(each.profile.paths().values()) for each in store.stored} == {
        ("process_cpu", "shop"): 70, ("process_cpu", "gzip"): 30, ("process_cpu", "kernel"): 3,
        ("perf_page_faults", "shop"): 7,
    }
    assert store.samples(host="web1", role="tills") == 110
    assert store.paths()["main;serve;scan;next_row"] == 40
    assert store.stored[0].profile.types == ["samples/count", "cpu/nanoseconds"]
    assert {(each.headers["X-Scope-OrgID"], each.headers["X-Team"]) for each in store.stored} == {
        ("ops", "a b")}


def test_labels_and_names_are_made_acceptable(work, store):
    labels = {"app.kubernetes.io/name": "é" * 2000, "9th": "x", "host": "y", "__name__": "z",
              "a-b": "1", "a.b": "2", "empty": "", **{f"more{n}": "v" for n in range(40)}}
    snapshot(work, [Samples(["cut \\xc3", *made.AWKWARD_NAMES[:3]], 1)], labels=labels)
    assert "left out 21 labels" in push(work, store).stderr
    assert store.stored[0].labels.items() >= {
        "app_kubernetes_io_name": "é" * 512, "_9th": "x", "host": "web1", "label_host": "y",
        "label___name__": "z", "a_b": "1"}.items()


def test_what_was_accepted_is_not_sent_again(work, store):
    first = snapshot(work, ONE, 3)
    shutil.copy(made.snapshot(work, ONE, start=made.minutes_ago(9)), work / "in" / "by-hand.xml.gz")
    assert push(work, store).counts == {"sent": 2}
    snapshot(work, ONE, 2)
    first.write_bytes(b"it would fail if it were opened")
    assert push(work, store).counts == {"sent": 1, "earlier": 2}
    assert (store.requests, store.samples()) == (3, 30)

    first.unlink()
    assert push(work, store, "--again").counts == {"sent": 2}
    assert push(work, store, "--tenant", "another").counts == {"sent": 2}
    assert push(work, store, "--host", "db*").counts == {"unwanted": 2}


def test_a_span_chooses_whole_snapshots(work, store):
    snapshot(work, ONE, 30)
    snapshot(work, [Samples(["early"], 4, at={0: 4}), Samples(["late"], 1, at={590: 1})], 10,
             seconds=600)
    assert push(work, store, "--since", "-5min").counts == {"sent": 1}
    assert store.paths() == {"early": 4, "late": 1}


@either_store
def test_it_catches_up_in_order_from_where_it_stopped(work, store, kind):
    for minutes in 4, 3, 2:
        snapshot(work, MANY, minutes)
    store.script = [None, None, None, BUSY]
    words = ["--store", kind, "--max-samples", 100]
    result = push(work, store, *words, status=1)
    assert result.counts == {"sent": 1, "waiting": 2} and "no healthy upstream" in result.stderr

    assert push(work, store, *words).counts == {"sent": 2, "earlier": 1}
    assert (store.requests, store.samples()) == (7, 600)
    times = [each.time_ns for each in store.stored]
    assert times == sorted(times)


def test_a_kill_loses_nothing_and_repeats_only_the_piece_in_flight(work, store, spawn):
    snapshot(work, MANY)
    arrived, killed = threading.Event(), threading.Event()
    store.script = [None, lambda: arrived.set() or killed.wait() and HANG_UP]
    child = spawn("env", "no_proxy=*", harness.BUILD / "perfsnap", *words_for(work, store.url),
                  "--max-samples", 50)
    assert arrived.wait(harness.PATIENCE_S)
    assert "another push is sending there" in push(work, store, status=1).stderr
    child.kill()
    child.wait()
    killed.set()

    push(work, store, "--max-samples", 50)
    assert (store.requests, store.samples()) == (5, 200)


def test_a_passing_failure_is_retried_at_once(work, store):
    snapshot(work, ONE)
    store.script = [HANG_UP]
    push(work, store, "--retries", 1)
    assert (store.requests, store.samples()) == (2, 10)


def test_scheduled_runs_back_off_further_each_time(work, store):
    def next_wait_s():
        _, _, until = state_file(work).read_text().rpartition("wait ")[2].partition(" ")
        return int(until.split()[0]) - started

    snapshot(work, ONE)
    started = int(made.minutes_ago(0).timestamp())
    store.script = [BUSY] * 4
    for least_s in 30, 60, 120, 240:
        push(work, store, status=1)
        assert next_wait_s() >= least_s

    result = push(work, store, "--scheduled", status=1)
    assert "waits another" in result.stderr and store.requests == 4
    with state_file(work).open("a") as file:
        file.write(f"wait 4 {started}\n")
    assert push(work, store, "--scheduled").counts == {"sent": 1}
    assert next_wait_s() == -started


@pytest.fixture
def pauses(work, store):
    """Pushes without ever sleeping, and gives the seconds that it would have slept."""
    library = harness.compile_program(work / "sleepless.so", "sleepless.c",
                                      flags=("-shared", "-fPIC"))

    def push_sleepless(*words):
        result = push(work, store, *words, env={"LD_PRELOAD": library})
        return [float(span) for span in re.findall(r"^sleep (.*)", result.stderr, re.M)]

    return push_sleepless


def test_a_filter_that_matches_nothing_is_named(work, store):
    snapshot(work, SHOP)
    assert '--comm "absent" matches nothing' in push(work, store, "--comm", "absent").stderr


@pytest.mark.unsanitized
def test_a_scheduled_run_catches_up_with_a_random_pause_between_snapshots(work, store, pauses):
    for minutes in range(2, 7):
        snapshot(work, SHOP, minutes)
    paced = pauses("--scheduled")
    assert store.requests == 5
    assert len(set(paced)) == len(paced) == 4 and all(0.5 <= pause <= 1 for pause in paced)

    snapshot(work, SHOP, 1)
    assert pauses("--scheduled") == [] and pauses("--again") == []
    assert store.requests == 5 + 1 + 6


@pytest.mark.unsanitized
def test_retries_wait_longer_each_time_and_no_two_hosts_alike(work, store, pauses):
    snapshot(work, ONE)
    runs = []
    for _ in range(2):
        store.script = [BUSY, BUSY, Reply(429, b"", {"Retry-After": "20"})]
        first, second, third = pauses("--retries", 3, "--again")
        assert 0.5 <= first <= 1 <= second <= 2 and 22 <= third <= 24
        runs.append((first, second, third))
    assert runs[0] != runs[1]


def test_a_snapshot_that_is_pruned_during_a_run_is_no_failure(work, store):
    snapshot(work, ONE, 3)
    pruned = snapshot(work, ONE, 2)
    store.script = [lambda: pruned.unlink() or Reply(200)]
    result = push(work, store)
    assert (result.counts, result.stderr) == ({"sent": 1}, "")


@pytest.mark.parametrize("kind, samples", [("pyroscope", 10), ("parca", 20)])
def test_what_is_sent_again_has_its_old_time_and_labels(work, store, kind, samples):
    snapshot(work, ONE)
    for _ in range(2):
        push(work, store, "--store", kind, "--again")
    assert len({(str(each.labels), each.time_ns) for each in store.stored}) == 1
    assert (store.requests, store.samples()) == (2, samples)


def test_a_long_retry_after_is_left_to_later_runs(work, store):
    snapshot(work, ONE)
    store.script = [Reply(429, b"slow down", {"Retry-After": "500"})]
    push(work, store, "--retries", 5, status=1)
    assert "min" in push(work, store, "--scheduled", status=1).stderr.partition("another")[2]
    assert store.requests == 1


def test_pyroscopes_own_limits_are_kept_to_by_default(work, store):
    wide = [Samples([f"a{n % 130}", f"b{n // 130}"], 1) for n in range(16_100)]
    wordy = [Samples([f"{n}{'x' * 15_000}"], 1, pid=2, cgroup="/wordy.service") for n in range(290)]
    snapshot(work, wide + wordy)
    push(work, store)
    assert store.requests <= len(store.stored) and store.copies == 0
    assert (store.samples(service_name="shop"), store.samples(service_name="wordy")) == (16100, 290)


@either_store
def test_what_the_store_finds_too_large_is_split(work, store, kind):
    snapshot(work, MANY)
    store.max_samples, store.max_request_bytes = 60, 1500
    store.script = [Reply(413, b"<html>Too large</html>", {"Content-Type": "text/html"})]
    assert push(work, store, "--store", kind).counts == {"sent": 1}
    assert store.paths() == {f"main;function_{number}": 1 for number in range(200)}
    assert store.requests > 1 + len(store.stored)


def test_a_store_that_finds_everything_too_large_is_not_flooded(work, store):
    snapshot(work, MANY)
    store.max_samples = 0
    assert "200 samples of shop were refused" in push(work, store, status=1).stderr
    assert store.requests == len([200, 100, 50, 25, 12, 6, 3, 1])


@either_store
def test_what_is_refused_is_named_once_and_holds_nothing_up(work, store, kind):
    path = snapshot(work, SHOP)
    store.refused_service = "shop"
    result = push(work, store, "--store", kind, status=1)
    assert result.counts == {"refused": 1} and store.samples() == 30
    assert f"{path}: 70 samples of shop were refused" in result.stderr
    assert "not this service" in result.stderr
    assert push(work, store, "--store", kind).counts == {"earlier": 1} and store.requests == 3


def test_a_profile_that_breaks_the_store_is_given_up_in_the_end(work, store):
    snapshot(work, ONE, 3)
    snapshot(work, ONE, 2)
    store.script = [Reply(500, b"panic")] * 5
    for _ in range(4):
        assert push(work, store, status=1).counts == {"waiting": 2}
    assert push(work, store, status=1).counts == {"refused": 1, "sent": 1}


@either_store
@pytest.mark.parametrize("reply, remedy", [
    (Reply(401, b"\x1b[2J\xff"), "check --token-file"),
    (Reply(404), "check --url and --store"),
    (Reply(200, b"<html>", {"Content-Type": "text/html"}), "check --url and --store"),
    (Reply(400, b"Client sent an HTTP request to an HTTPS server."), "check --url"),
    (Reply(307, b"", {"Location": "/elsewhere"}), "check --url"),
])
def test_a_wrong_set_up_loses_nothing(work, store, kind, reply, remedy):
    snapshot(work, ONE)
    store.script = [reply]
    result = push(work, store, "--store", kind, "--retries", 3, status=1)
    assert remedy in result.stderr and "\x1b" not in result.stderr
    assert (result.counts, store.requests) == ({"waiting": 1}, 1)


def test_a_silent_or_absent_store_is_named_without_its_password(work):
    snapshot(work, ONE)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for cause in "connect", "timed out":
            result = harness.perfsnap(*words_for(work, f"http://me:hunter2@{address}/"),
                                      "--timeout", "500ms", status=1, env={"no_proxy": "*"})
            assert f"cannot push to http://{address}/push.v1" in result.stderr
            assert "hunter2" not in result.stderr
            assert cause in result.stderr or "timed out" in result.stderr
            silent.listen()


def test_snapshots_that_are_too_old_are_counted_and_can_be_sent_later(work, store):
    snapshot(work, ONE, 70)
    snapshot(work, ONE, 2)
    result = push(work, store)
    assert result.counts == {"sent": 1, "expired": 1} and "older than 1h" in result.stderr
    assert push(work, store).counts == {"earlier": 1, "expired": 1}
    assert push(work, store, "--scheduled").stderr == "" and store.requests == 1
    assert push(work, store, "--until", "-1h", status=1).counts == {"expired": 1}
    assert "ingestion window" in push(work, store, "--max-age", "2h", status=1).stderr
    assert push(work, store, "--store", "parca").counts == {"sent": 2}


def test_limits_beyond_any_need_do_not_wrap_around(work, store):
    snapshot(work, ONE)
    assert push(work, store, "--max-age", "292y", "--timeout", "292y",
                "--max-size", "16777215T").counts == {"sent": 1}
    assert "the span 293y is too long" in push(work, store, "--max-age", "293y", status=2).stderr


def test_a_damaged_snapshot_is_named_once(work, store):
    torn = snapshot(work, SHOP, 3)
    torn.write_bytes(torn.read_bytes()[:200])
    snapshot(work, ONE, 2)
    result = push(work, store, status=1)
    assert result.counts == {"sent": 1, "damaged": 1} and torn.name in result.stderr
    assert push(work, store).counts == {"earlier": 2}


def test_a_state_file_of_version_1_is_understood(work, store):
    (work / "in").mkdir()
    push(work, store, "--store", "parca")
    shutil.copy(harness.ROOT / "test" / "fixtures" / "push-state-1", state_file(work))
    for host in "sent", "refused", "damaged", "expired", "begun":
        made.snapshot(work / "in", MANY, host=host)
    assert push(work, store, "--store", "parca").counts == {"earlier": 3, "sent": 2}
    assert (store.samples(host="expired"), store.samples(host="begun")) == (200, 50)


def test_a_damaged_or_newer_state_file_is_named(work, store):
    snapshot(work, ONE)
    push(work, store)
    with state_file(work).open("a") as file:
        file.write("sent 12")
    result = push(work, store)
    assert result.counts == {"earlier": 1} and "1 damaged lines" in result.stderr
    state_file(work).write_text("junk")
    assert f"set aside as {state_file(work)}.damaged" in push(work, store).stderr
    state_file(work).write_text("perfsnap-push 3\n")
    assert "a newer perfsnap wrote" in push(work, store, status=1).stderr


@pytest.mark.parametrize("content", [b"s3cret", b"\xef\xbb\xbf s3cret \r\n", b"Bearer s3cret\n\n"])
def test_the_token_comes_from_a_file_as_people_write_it(work, store, content):
    snapshot(work, ONE)
    (work / "token").write_bytes(content)
    store.authorization = "Bearer s3cret"
    assert "in the clear" in push(work, store, "--token-file", work / "token").stderr
    store.authorization = "Basic " + base64.b64encode(b"4711:s3cret").decode()
    assert push(work, store, "--token-file", work / "token", "--user", 4711).counts == {"sent": 1}


def test_tls_checks_the_server_and_shows_a_client_certificate(work):
    snapshot(work, ONE)
    key, certificate = work / "key.pem", work / "certificate.pem"
    harness.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1",
                "-keyout", key, "-out", certificate)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Store(tls) as store:
        assert "check --ca-file" in push(work, store, status=1).stderr
        push(work, store, "--ca-file", certificate, status=1)
        assert store.requests == 0
        push(work, store, "--ca-file", certificate, "--cert", certificate, "--key", key)
        assert store.samples() == 10


def test_https_to_a_store_without_tls_names_the_remedy(work, store):
    snapshot(work, ONE)
    url = store.url.replace("http:", "https:")
    result = push(work, store, "--url", url, "--retries", 0, "--timeout", "10s", status=1)
    assert "begin --url with http://" in result.stderr
    assert result.counts == {"waiting": 1}


@pytest.mark.parametrize("words, status, complaint", [
    (["--url", "file:///dev/null"], 2, "--url needs an address like"),
    (["--store", "jaeger"], 2, "pyroscope, parca or otlp"),
    (["--tenant", "a\r\nX-Other: b"], 2, "one line"),
    (["--header", "nameless"], 2, "Name: value"),
    (["--max-samples", "0"], 2, "--max-samples"),
    (["--user", "me"], 1, "--user needs --token-file"),
    (["--token-file", "two-lines"], 1, "on one line"),
    (["--token-file", "/dev/zero"], 1, "too large"),
])
def test_bad_arguments_send_nothing(work, store, words, status, complaint):
    snapshot(work, ONE)
    (work / "two-lines").write_text("a\nX-Other: b\n")
    assert complaint in push(work, store, *words, status=status, cwd=work).stderr
    assert store.requests == 0


NO_TOKEN_FILE = "put the token or password in a file, and give that file's name"


@pytest.mark.parametrize("words, status, advice", [
    (["--token", "hunter2"], 1, "the file of --token-file: No such file or directory; put the"),
    (["--token-file=" + "hunter2" * 100], 1, NO_TOKEN_FILE),
    (["--user", "me", "--token-file", "hunter2"], 1, NO_TOKEN_FILE),
    (["--user", "me:hunter2"], 1, "--user needs --token-file"),
    (["--user", "me", "hunter2"], 2, "goes in the file of --token-file"),
    (["--token", "Bearer", "hunter2"], 2, "goes in the file of --token-file"),
    (["--password=hunter2"], 2, "no option --password; did you mean --token-file?"),
    (["--t=hunter2"], 2, "no option --t"),
    (["-phunter2"], 2, "no option -p\n"),
    (["--header", "X-Api-Key:", "hunter2"], 2, "put the whole header in quotes"),
    (["--header", "Bearer hunter2"], 2, "Name: value"),
    (["--url", "https://HOST", "--key", "hunter2"], 1, "put the private key in a file"),
    (["--url", "https://HOST", "--cert", "a.pem:hunter2"], 1, "put the certificate in a file"),
    (["--url", "http://me:hunter2@HOST:port"], 2, "--url needs an address like"),
    (["--store", "http://me:hunter2@HOST"], 2, 'not "http://***@127.0.0.1:'),
    (["HTTPS://me:hunter2/@x@HOST"], 1, "HTTPS://***@127.0.0.1:"),
])
def test_a_secret_in_the_wrong_place_is_not_shown(work, store, words, status, advice):
    snapshot(work, ONE)
    words = [word.replace("HOST", store.url.removeprefix("http://")) for word in words]
    result = push(work, store, *words, status=status, cwd=work)
    assert advice in result.stderr and "hunter2" not in result.stderr + result.stdout
    assert store.requests == 0


def refusal_in_the_form_of(kind, text):
    if kind == "otlp":
        return otlp_store.failure(401, text)
    if kind == "parca":
        return Reply(200, b"", {"grpc-status": "16", "grpc-message": urllib.parse.quote(text, "")})
    return Reply(401, json.dumps({"message": text}).replace("/", "\\/").encode())


@pytest.mark.parametrize("kind", ["pyroscope", "parca", "otlp"])
@pytest.mark.parametrize("words, repeated", [
    ("--token-file token", "hun/ter2"),
    ("--token-file token --user ops", "hun/ter2"),
    ("--token-file token --user ops", base64.b64encode(b"ops:hun/ter2").decode()),
    ("--header X-Key:hun/ter2", "hun/ter2"),
    ("--url http://me:hun%2Fter2@HOST", "hun/ter2"),
    ("--url http://me:hun%2Fter2@HOST", base64.b64encode(b"me:hun/ter2").decode().rstrip("=")),
    ("--url http://HOST/?a=1&key=hun%2Fter2", "hun/ter2"),
])
def test_a_secret_that_the_store_repeats_is_not_shown(work, store, kind, words, repeated):
    snapshot(work, ONE)
    (work / "token").write_text("hun/ter2")
    store.script = [refusal_in_the_form_of(kind, f"who is {repeated}?")]
    words = words.replace("HOST", store.url.removeprefix("http://")).split()
    assert "who is ***?" in push(work, store, "--store", kind, *words, status=1, cwd=work).stderr


def test_nor_is_the_start_of_a_token_that_is_too_long_to_be_quoted(work, store):
    snapshot(work, ONE)
    token = "".join(f"part{number}." for number in range(300))
    (work / "token").write_text(token)
    store.script = [Reply(401, f"bad: {token}".encode())]
    assert "bad: ***; check" in push(work, store, "--token-file", work / "token", status=1).stderr


def test_a_password_that_a_slash_has_made_a_path_is_not_shown(work, store):
    snapshot(work, ONE)
    store.script = [Reply(404)]
    result = push(work, store, "--url", store.url + "/hunter2@store?key=hunter2", status=1)
    assert json.loads(result.stdout)["url"] == "http://***@store/push.v1.PusherService/Push"
    assert "cannot push to http://***@store/" in result.stderr and "hunter2" not in result.stderr


def test_an_abbreviation_of_token_file_takes_a_file_and_a_folder_may_follow(work, store):
    snapshot(work, ONE)
    (work / "token").write_text("s3cret")
    (work / "more").mkdir()
    store.authorization = "Bearer s3cret"
    assert push(work, store, "--token", "token", "more", cwd=work).counts == {"sent": 1}


def test_an_option_before_the_verb_is_named_without_its_value():
    result = harness.perfsnap("--token=hunter2", "push", status=2)
    assert "there is no option --token before the verb" in result.stderr


def test_other_verbs_do_not_load_libcurl():
    assert "libcurl" not in harness.run("ldd", harness.BUILD / "perfsnap").stdout
