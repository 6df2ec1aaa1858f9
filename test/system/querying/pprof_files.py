"""pprof files that are written without perfsnap's code."""


def number(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def message(*fields):
    return b"".join(
        number(key << 3) + number(value) if isinstance(value, int) else
        number(key << 3 | 2) + number(len(value)) + value for key, value in fields)


def by_hand(path, stacks, types=("samples/count", "cpu/nanoseconds"), period_ns=0, **header):
    """`stacks` maps "main;f+inlined;0x1234", outermost first, to values. It has no time."""
    strings, fields, ids = [""], [], {}

    def text(word):
        strings.extend([word] * (word not in strings))
        return strings.index(word)

    def function(name):
        if name not in ids:
            ids[name] = len(ids) + 1
            fields.append((5, message((1, ids[name]), (2, text(name)))))
        return ids[name]

    def location(frame):
        lines = [] if frame.startswith("0x") else [
            (4, message((1, function(name)), (2, 7))) for name in frame.split("+")[::-1]]
        id_ = len(fields) + 1
        fields.append((4, message((1, id_), (2, 1), (3, 0 if lines else int(frame, 16)), *lines)))
        return id_

    for each in types:
        name, unit = each.split("/")
        fields.append((1, message((1, text(name)), (2, text(unit)))))
    fields.append((3, message((1, 1), (2, 0x1000), (3, 0x9000), (5, text("/lib/libx.so")))))
    for stack, values in stacks.items():
        frames = [(1, location(frame)) for frame in stack.split(";")[::-1] if frame]
        fields.append((2, message(*frames, *((2, value) for value in values))))
    if period_ns:
        fields += [(11, message((1, text("cpu")), (2, text("nanoseconds")))), (12, period_ns)]
    keys = {"drop_frames": 7, "keep_frames": 8, "duration_ns": 10}
    fields += [(keys[key], text(value) if isinstance(value, str) else value)
               for key, value in header.items()]
    path.write_bytes(message(*fields, *((6, word.encode()) for word in strings)))
    return path
