"""A server on loopback that follows the rules and default limits of Pyroscope 2 and of Parca."""

import collections
import contextlib
import dataclasses
import functools
import gzip
import http.server
import json
import math
import re
import struct
import threading
import time
import urllib.parse

from exporting import go_pprof

PYROSCOPE_PATH = "/push.v1.PusherService/Push"
PARCA_PATH = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")

Reply = collections.namedtuple("Reply", "status body headers", defaults=[b"", {}])
HANG_UP = object()
CONNECT_CODES = {400: "invalid_argument", 429: "resource_exhausted"}


@dataclasses.dataclass
class Stored:
    """One profile of one series."""

    labels: dict
    raw: bytes
    headers: dict = dataclasses.field(compare=False)

    def __post_init__(self):
        message = fields(self.raw)
        self.time_ns, self.duration_ns, self.period = (sum(message[n]) for n in (9, 10, 12))
        self.values = [numbers(fields(sample)[2][0]) for sample in message[2]]
        self.samples = sum(values[0] for values in self.values)

    @functools.cached_property
    def profile(self):
        return go_pprof.Profile(self.raw)


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def read_number(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def numbers(packed):
    found, position = [], 0
    while position < len(packed):
        value, position = read_number(packed, position)
        found.append(value)
    return found


def fields(data):
    """A protocol buffer's numbers and byte strings, in lists by field."""
    found = collections.defaultdict(list)
    position = 0
    while position < len(data):
        tag, position = read_number(data, position)
        value, position = read_number(data, position)
        if tag & 7 == 2:
            value, position = data[position:position + value], position + value
        found[tag >> 3].append(value)
    return found


def text_of(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Refusal("invalid utf8 string") from None


def read_labels(messages):
    pairs = [(text_of(label[1][0]), text_of(label[2][0])) for label in map(fields, messages)]
    labels = dict(pairs)
    require(len(labels) == len(pairs), "duplicate label name")
    require(all(map(NAME.fullmatch, labels)), "invalid label name")
    require(NAME.fullmatch(labels.get("__name__", "")), "invalid metric name")
    return labels


def unpack_profile(series):
    return gzip.decompress(fields(series[2][0])[1][0])


def check_profile(raw):
    profile = fields(raw)
    strings = [text_of(string) for string in profile[6]]
    require(strings[0] == "", "first item in string table is expected to be empty")
    for table in 3, 4, 5:
        ids = [fields(item)[1][0] for item in profile[table]]
        require(ids == list(range(1, len(ids) + 1)), "id is not sequential")
    require(not any("-" in strings[fields(kind)[1][0]] for kind in profile[1]),
            "sample type contains -")


class RateLimiter:
    """Pyroscope's, for one tenant: 4 MiB a second, of which it saves up no more than `burst`."""

    def __init__(self, burst=2 << 20):
        self.burst = self.bytes = burst
        self.time = time.monotonic()

    def refill(self):
        before, self.time = self.time, time.monotonic()
        self.bytes = min(self.burst, self.bytes + (self.time - before) * (4 << 20))

    def take(self, size):
        require(size <= self.bytes, f"push rate limit exceeded while adding {size} B", 429)
        self.bytes -= size


class Store(contextlib.AbstractContextManager):
    """`script` holds replies to give before any real one; None in it stands for a real one."""

    def __init__(self, tls=None):
        self.stored = []
        self.script = []
        self.requests = 0
        self.copies = 0  # profiles that Pyroscope's compaction has dropped
        self.hold_s = 0  # Pyroscope answers once it has flushed a segment, every 0.5 s
        self.max_samples = 16000  # Pyroscope's limits
        self.max_profile_bytes = 4 << 20
        self.limiter = RateLimiter()
        self.max_request_bytes = 64 << 20  # Parca's
        self.authorization = None
        self.refused_service = None
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.store = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def paths(self, **labels):
        return sum((each.profile.paths() for each in self.stored
                    if labels.items() <= each.labels.items()), collections.Counter())

    def samples(self, **labels):
        return sum(self.paths(**labels).values())

    def graph(self, step_s, **labels):
        """Parca's graph of CPUs in use, by the second at which each step begins."""
        step_ns = round(step_s * 1e9)
        steps = collections.defaultdict(list)
        for each in self.stored:
            if labels.items() <= each.labels.items():
                steps[each.time_ns // step_ns * step_ns].append(each)

        def height(profiles):
            one_timestamp = len({each.time_ns for each in profiles}) == 1
            span_ns = min(each.duration_ns for each in profiles) if one_timestamp else step_ns
            return sum(each.samples * each.period for each in profiles) / span_ns

        return {start_ns / 1e9: height(profiles) for start_ns, profiles in sorted(steps.items())}

    def answer(self, path, headers, body):
        self.requests += 1
        if self.script and (scripted := self.script.pop(0)):
            return scripted
        if self.authorization and headers["Authorization"] != self.authorization:
            return Reply(401, b"who are you?")
        if path.endswith(PYROSCOPE_PATH) and headers["Content-Type"] == "application/proto":
            return self.answer_as_pyroscope(headers, body)
        if path.endswith(PARCA_PATH) and headers["Content-Type"].startswith("application/grpc-web"):
            return self.answer_as_parca(headers, body)
        return Reply(404, b"404 page not found")

    def admit(self, label_messages, raw, headers):
        labels = read_labels(label_messages)
        check_profile(raw)
        require(labels.get("service_name") != self.refused_service, "not this service")
        return Stored(labels, raw, headers)

    def keep_unless_a_copy(self, stored):
        """Of a series' profiles with one timestamp, Pyroscope keeps one, whatever they hold."""
        if any((each.labels, each.time_ns // 10**6) == (stored.labels, stored.time_ns // 10**6)
               for each in self.stored):
            self.copies += 1
        else:
            self.stored.append(stored)

    def push_to_pyroscope(self, series, headers):
        raw = unpack_profile(series)
        require(len(raw) <= self.max_profile_bytes,
                f"uncompressed profile payload size exceeds limit of {self.max_profile_bytes} B")
        self.limiter.take(len(raw) + sum(len(label[1][0] + label[2][0])
                                         for label in map(fields, series[1])))
        stored = self.admit(series[1], raw, headers)
        require(-600 < time.time() - stored.time_ns / 1e9 < 3600, "outside of ingestion window")
        require(len(stored.values) <= self.max_samples, "exceeds the samples count limit")
        require(len(stored.labels) <= 30 and stored.labels.get("service_name"), "invalid labels")
        require(all(len(name) <= 1024 and len(value.encode()) <= 2048
                    for name, value in stored.labels.items()), "label too long")
        self.keep_unless_a_copy(stored)

    def answer_as_pyroscope(self, headers, body):
        """It keeps every series that passes, in no order, and tells of one failure only."""
        self.limiter.refill()
        all_series = fields(body)[1]
        refusals = [] if all_series else [Refusal("no profiles received")]
        for series in all_series:
            try:
                self.push_to_pyroscope(fields(series), headers)
            except Refusal as refusal:
                refusals.append(refusal)
        time.sleep(self.hold_s * math.ceil(len(all_series) / 256))
        if not refusals:
            return Reply(200, b"", {"Content-Type": "application/proto"})
        told = refusals[-1]
        error = {"code": CONNECT_CODES[told.status], "message": str(told)}
        return Reply(told.status, json.dumps(error).encode(), {"Content-Type": "application/json"})

    def answer_as_parca(self, headers, body):
        """It keeps all the series or none, and knows no copies."""
        kind = {"Content-Type": "application/grpc-web+proto"}
        try:
            require(struct.unpack(">BI", body[:5]) == (0, len(body) - 5), "bad frame")
            require(len(body) <= self.max_request_bytes, "received message larger than max", 413)
            self.stored += [self.admit(fields(series[1][0])[1], unpack_profile(series), headers)
                            for series in map(fields, fields(body[5:])[2])]
        except Refusal as refusal:
            code = 8 if refusal.status == 413 else 3
            return Reply(200, b"", {**kind, "Grpc-Status": str(code),
                                    "Grpc-Message": urllib.parse.quote(str(refusal))})
        trailers = b"grpc-status: 0\r\n"
        return Reply(200, struct.pack(">BIBI", 0, 0, 0x80, len(trailers)) + trailers, kind)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.store.answer(self.path, self.headers, body)
        reply = reply() if callable(reply) else reply
        if reply is HANG_UP:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
