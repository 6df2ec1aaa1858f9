"""A server on loopback that holds requests to the default rules of Pyroscope and of Parca."""

import collections
import contextlib
import gzip
import http.server
import json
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
Stored = collections.namedtuple("Stored", "labels time_ns size profile headers")
HANG_UP = object()


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def fields(data):
    """A protocol buffer's numbers and byte strings, in lists by field."""
    found = collections.defaultdict(list)
    position = 0

    def number():
        nonlocal position
        value = shift = 0
        while True:
            byte = data[position]
            position += 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while position < len(data):
        tag, value = number(), number()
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


def read_profile(sample):
    raw = gzip.decompress(fields(sample)[1][0])
    profile = fields(raw)
    strings = [text_of(string) for string in profile[6]]
    require(strings[0] == "", "first item in string table is expected to be empty")
    for table in 3, 4, 5:
        ids = [fields(item)[1][0] for item in profile[table]]
        require(ids == list(range(1, len(ids) + 1)), "id is not sequential")
    require(not any("-" in strings[fields(kind)[1][0]] for kind in profile[1]),
            "sample type contains -")
    return raw, profile


class Store(contextlib.AbstractContextManager):
    """`script` holds replies to give before any real one; None in it stands for a real one."""

    def __init__(self, tls=None):
        self.stored = []
        self.script = []
        self.requests = 0
        self.max_samples = 16000  # Pyroscope's limit
        self.max_request_bytes = 32 << 20  # Parca's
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

    def admit(self, labels, raw, profile, headers):
        require(labels["service_name"] != self.refused_service, "not this service")
        return Stored(labels, profile[9][0], len(raw), go_pprof.Profile(raw), headers)

    def keep_unless_a_copy(self, stored):
        """Pyroscope accepts a series' second profile of a millisecond, and then ignores one."""
        if not any((each.labels, each.time_ns // 10**6) == (stored.labels, stored.time_ns // 10**6)
                   for each in self.stored):
            self.stored.append(stored)

    def answer_as_pyroscope(self, headers, body):
        try:
            series = fields(fields(body)[1][0])
            labels = read_labels(series[1])
            require(len(labels) <= 30 and labels.get("service_name"), "invalid labels")
            require(all(len(name) <= 1024 and len(value.encode()) <= 2048
                        for name, value in labels.items()), "label too long")
            raw, profile = read_profile(series[2][0])
            require(len(raw) <= 2 << 20, "push rate limit exceeded", 429)
            require(-600 < time.time() - profile[9][0] / 1e9 < 3600, "outside of ingestion window")
            require(len(profile[2]) <= self.max_samples, "exceeds the samples count limit")
            self.keep_unless_a_copy(self.admit(labels, raw, profile, headers))
        except Refusal as refusal:
            busy = refusal.status == 429
            error = {"code": "resource_exhausted" if busy else "invalid_argument",
                     "message": str(refusal)}
            return Reply(429 if busy else 400, json.dumps(error).encode(),
                         {"Content-Type": "application/json"})
        return Reply(200, b"", {"Content-Type": "application/proto"})

    def answer_as_parca(self, headers, body):
        kind = {"Content-Type": "application/grpc-web+proto"}
        try:
            require(struct.unpack(">BI", body[:5]) == (0, len(body) - 5), "bad frame")
            require(len(body) <= self.max_request_bytes, "received message larger than max", 413)
            series = fields(fields(body[5:])[2][0])
            labels = read_labels(fields(series[1][0])[1])
            self.stored.append(self.admit(labels, *read_profile(series[2][0]), headers))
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
