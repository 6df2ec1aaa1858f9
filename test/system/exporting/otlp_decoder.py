"""Reads OpenTelemetry's profiles without perfsnap's code, and holds them to the specification."""

import collections
import struct

# By message and field number: the official name and type. `*` marks a repeated field.
SCHEMA = {
    "ProfilesData": {1: "resource_profiles *ResourceProfiles", 2: "dictionary Dictionary"},
    "ResourceProfiles": {1: "resource Resource", 2: "scope_profiles *ScopeProfiles",
                         3: "schema_url string"},
    "Resource": {1: "attributes *KeyValue"},
    "KeyValue": {1: "key string", 2: "value AnyValue"},
    "AnyValue": {1: "string_value string", 2: "bool_value varint", 3: "int_value varint"},
    "ScopeProfiles": {1: "scope Scope", 2: "profiles *Profile", 3: "schema_url string"},
    "Scope": {1: "name string", 2: "version string"},
    "Profile": {1: "sample_type ValueType", 2: "samples *Sample", 3: "time_unix_nano fixed64",
                4: "duration_nano varint", 5: "period_type ValueType", 6: "period varint",
                7: "profile_id bytes"},
    "ValueType": {1: "type_strindex varint", 2: "unit_strindex varint"},
    "Sample": {1: "stack_index varint", 2: "attribute_indices *varint", 4: "values *varint"},
    "Dictionary": {1: "mapping_table *Mapping", 2: "location_table *Location",
                   3: "function_table *Function", 4: "link_table *Link", 5: "string_table *string",
                   6: "attribute_table *KeyValueAndUnit", 7: "stack_table *Stack"},
    "Mapping": {1: "memory_start varint", 2: "memory_limit varint", 4: "filename_strindex varint",
                5: "attribute_indices *varint"},
    "Location": {1: "mapping_index varint", 2: "address varint", 3: "lines *Line",
                 4: "attribute_indices *varint"},
    "Line": {1: "function_index varint", 2: "line varint"},
    "Function": {1: "name_strindex varint", 2: "system_name_strindex varint",
                 3: "filename_strindex varint", 4: "start_line varint"},
    "Link": {1: "trace_id bytes", 2: "span_id bytes"},
    "KeyValueAndUnit": {1: "key_strindex varint", 2: "value AnyValue"},
    "Stack": {1: "location_indices *varint"},
}
NUMBERS = {"process.pid", "thread.id", "cpu.logical_number"}
FRAME_TYPES = {"cpython", "go", "jvm", "kernel", "native", "php", "rust", "v8js"}

Frame = collections.namedtuple("Frame", "name file line type module build_id address")
Sample = collections.namedtuple(
    "Sample", "type period_type period time_ns duration_ns resource attributes frames value")


def read_varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def read_values(data, position, wire_type, kind):
    if wire_type == 1:
        assert kind == "fixed64"
        return struct.unpack_from("<Q", data, position), position + 8
    number, position = read_varint(data, position)
    if wire_type == 0:
        assert kind == "varint"
        return [number], position
    assert wire_type == 2 and position + number <= len(data)
    inner, end = data[position:position + number], position + number
    if kind == "varint":
        values, position = [], 0
        while position < len(inner):
            value, position = read_varint(inner, position)
            values.append(value)
        return values, end
    if kind in SCHEMA:
        return [decode(inner, kind)], end
    return [{"string": bytes.decode, "bytes": bytes}[kind](inner)], end


def decode(data, message="ProfilesData"):
    """Lists of values by their fields' names. A field that SCHEMA lacks is an error."""
    found, position = {}, 0
    while position < len(data):
        tag, position = read_varint(data, position)
        name, kind = SCHEMA[message][tag >> 3].split()
        values, position = read_values(data, position, tag & 7, kind.lstrip("*"))
        found.setdefault(name, []).extend(values)
        assert kind[0] == "*" or len(found[name]) == 1, f"{name} is repeated"
    return found


def one(message, name, default=0):
    return message.get(name, [default])[0]


def attributes_of(pairs):
    found = {}
    for key, value in pairs:
        [(kind, [content])] = value.items()
        assert key and key not in found, f"the key {key!r} is empty or repeated"
        assert (kind == "int_value") == (key in NUMBERS), f"{key} has the wrong type"
        found[key] = bool(content) if kind == "bool_value" else content
    return found


class Message:
    """A request or a file. What breaks a rule, a MUST or a SHOULD, raises an AssertionError."""

    def __init__(self, data):
        self.tree = decode(data)
        [self.tables] = self.tree["dictionary"]
        self.used = {name: {0} for name in self.tables}
        self.samples, self.profile_ids, self.scopes = [], [], []
        for resource in self.tree.get("resource_profiles", []):
            self.read_resource(resource)
        assert len(set(self.profile_ids)) == len(self.profile_ids), "profiles share an ID"
        self.check_tables()

    def check_tables(self):
        zeros = {"string_table": "", "link_table": {"trace_id": [bytes(16)], "span_id": [bytes(8)]}}
        assert len(self.tables) == len(SCHEMA["Dictionary"]), "a table is missing"
        for name, table in self.tables.items():
            assert table[0] == zeros.get(name, {}), f"{name} does not start with its zero value"
            assert len(set(map(repr, table))) == len(table), f"{name} has duplicates"
            assert len(self.used[name]) == len(table), f"{name} has orphans"

    def look_up(self, table, index):
        self.used[table + "_table"].add(index)
        return self.tables[table + "_table"][index]

    def text(self, message, name):
        return self.look_up("string", one(message, name + "_strindex"))

    def attributes(self, message):
        items = [self.look_up("attribute", index) for index in message.get("attribute_indices", [])]
        return attributes_of((self.text(item, "key"), one(item, "value")) for item in items)

    def value_type(self, message):
        return f"{self.text(message, 'type')}/{self.text(message, 'unit')}"

    def read_resource(self, message):
        resource = attributes_of((one(pair, "key"), one(pair, "value"))
                                 for pair in one(message, "resource")["attributes"])
        for scope in message["scope_profiles"]:
            self.scopes.append(one(one(scope, "scope"), "name"))
            for profile in scope["profiles"]:
                self.read_profile(resource, profile)

    def read_profile(self, resource, profile):
        [profile_id] = profile["profile_id"]
        assert len(profile_id) == 16 and any(profile_id), "the profile's ID is invalid"
        self.profile_ids.append(profile_id)
        header = [self.value_type(profile[name][0]) for name in ("sample_type", "period_type")]
        header += [one(profile, name) for name in ("period", "time_unix_nano", "duration_nano")]
        identities = set()
        for sample in profile["samples"]:
            identity = one(sample, "stack_index"), frozenset(sample.get("attribute_indices", []))
            assert identity not in identities, "two samples have one identity"
            identities.add(identity)
            [value] = sample["values"]
            frames = [frame for index in self.look_up("stack", identity[0])["location_indices"]
                      for frame in self.read_location(self.look_up("location", index))]
            self.samples.append(Sample(*header, resource, self.attributes(sample), frames, value))

    def read_location(self, location):
        mapping = self.look_up("mapping", one(location, "mapping_index"))
        address = one(location, "address")
        assert one(mapping, "memory_start") <= address <= one(mapping, "memory_limit")
        kind = self.attributes(location).get("profile.frame.type")
        assert kind is None or kind in FRAME_TYPES
        build_id = self.attributes(mapping).get("process.executable.build_id.gnu")
        for line in location["lines"]:
            function = self.look_up("function", one(line, "function_index"))
            name, system_name, file = (self.text(function, field)
                                       for field in ("name", "system_name", "filename"))
            assert name or system_name or file, "a function has no name"
            yield Frame(name, file, one(line, "line"), kind, self.text(mapping, "filename"),
                        build_id, address)


def totals(samples, key, kind="samples/count"):
    found = collections.Counter()
    for sample in samples:
        if sample.type == kind:
            found[key(sample)] += sample.value
    return found


def path_of(sample):
    return ";".join(frame.name for frame in reversed(sample.frames))
