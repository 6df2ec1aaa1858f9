"""A receiver of OTLP over HTTP on loopback. It keeps profiles as Pyroscope's own receiver does."""

import collections
import gzip

from exporting import otlp_decoder, stores

PATH = "/v1development/profiles"
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def failure(status, message, **headers):
    """With a google.rpc.Status that has a code and details too."""
    body = b"\x08\x03" + field(2, message.encode()) + field(3, field(1, b"some/type"))
    return stores.Reply(status, body, {**PROTOBUF, **headers})


def partial_success(rejected, message):
    return stores.Reply(200, field(1, b"\x08" + varint(rejected) + field(2, message.encode())),
                        PROTOBUF)


def pyroscope_value(sample):
    """The profile type under which Pyroscope shows a sample, and its value there."""
    period_type = sample.period_type if sample.period else "/"
    if (sample.type, period_type) == ("samples/count", "cpu/nanoseconds"):
        return "process_cpu:cpu", sample.value * sample.period
    if (sample.type, period_type) == ("off_cpu/nanoseconds", "/"):
        return "off_cpu:off_cpu", sample.value
    return f"{period_type.split('/')[0]}:{sample.type.split('/')[0]}", sample.value


class OtlpStore(stores.Store):
    """`stored` holds samples, and `bodies` every request as it was before compression."""

    def __init__(self):
        super().__init__()
        self.bodies = []
        self.max_request_bytes = 20 << 20  # the collector's
        self.too_large = failure(413, "too large")
        self.times = set()

    def answer(self, path, headers, body):
        if headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        self.bodies.append(body)
        if self.script and (scripted := self.script.pop(0)):
            return scripted
        if path != PATH:
            return stores.Reply(404, b"404 page not found")
        if headers["Content-Type"] != PROTOBUF["Content-Type"]:
            return stores.Reply(415, b"415 unsupported media type")
        if len(body) > self.max_request_bytes:
            return self.too_large
        try:
            self.keep(otlp_decoder.Message(body).samples)
        except (AssertionError, LookupError, ValueError) as error:
            return failure(400, repr(error))
        return stores.Reply(200, b"", PROTOBUF)

    def keep(self, samples):
        """Of a series' profiles with one timestamp, Pyroscope would keep only one."""
        times = {(each.type, each.period_type, repr(each.resource), repr(each.attributes),
                  each.time_ns // 10**6) for each in samples}
        assert not times & self.times, "a series has this timestamp already"
        self.times |= times
        self.stored += samples

    def shown(self, key):
        """Pyroscope's totals, by profile type and by `key` of a sample."""
        found = collections.Counter()
        for sample in self.stored:
            kind, value = pyroscope_value(sample)
            found[kind, key(sample)] += value
        return found
