"""Builds and reads pprof profiles."""

import gzip
from collections import Counter
from typing import NamedTuple

from support.protobuf import decode, encode, integers, packed, scalar


class Line(NamedTuple):
    name: str
    file: str = ""
    line: int = 0
    start_line: int = 0
    system_name: str = ""


class Mapping(NamedTuple):
    file: str
    build_id: str = ""
    start: int = 0
    limit: int = 0
    offset: int = 0
    has_functions: bool = False


class Location(NamedTuple):
    """`lines` runs from the outermost function to the innermost inlined one; none makes an address-only frame."""

    lines: tuple[Line, ...] = ()
    address: int = 0
    mapping: Mapping | None = None


def inlined(*frames: str | Line) -> Location:
    return Location(tuple(Line(frame) if isinstance(frame, str) else frame for frame in frames))


class Profile:
    """bytes(profile) is the message, and `gzipped()` the usual file. `types` and `period_type` are "type:unit"."""

    def __init__(self, *types: str, period_type="cpu:nanoseconds", period=10_000_000, time_ms=0, time_ns=0):
        self.types = types or ("cpu:nanoseconds",)
        self.period_type = period_type
        self.period = period
        self.time_ns = time_ms * 1_000_000 + time_ns
        self.duration_ns = 0
        self.samples = []

    def add(self, stack, *values: int, labels=None, **more_labels) -> "Profile":
        """`stack` is "root;leaf", or a list of names, Lines and Locations from the root. Labels may be numeric."""
        frames = (stack.split(";") if stack else []) if isinstance(stack, str) else stack
        locations = [frame if isinstance(frame, Location) else inlined(frame) for frame in frames]
        self.samples.append((locations, values, {**(labels or {}), **more_labels}))
        return self

    def gzipped(self) -> bytes:
        return gzip.compress(bytes(self), mtime=0)

    def __bytes__(self) -> bytes:
        return encode(self.fields())

    def fields(self) -> dict:
        """The message for protobuf.encode, which a test may damage first."""
        strings, functions, locations, mappings = {"": 0}, {}, {}, {}

        def text(value):
            return strings.setdefault(value, len(strings))

        def identify(table, key):
            return table.setdefault(key, len(table) + 1)

        def value_type(pair):
            return dict(zip((1, 2), map(text, pair.split(":"))))

        def label(key, value):
            return {1: text(key), 2: text(value)} if isinstance(value, str) else {1: text(key), 3: value}

        def sample(stack, values, labels):
            ids = [identify(locations, location) for location in reversed(stack)]
            return {1: packed(ids), 2: packed(values), 3: [label(*pair) for pair in labels.items()]}

        def location(entry, number):
            lines = [{1: identify(functions, line._replace(line=0)), 2: line.line} for line in reversed(entry.lines)]
            return {1: number, 2: entry.mapping and identify(mappings, entry.mapping), 3: entry.address, 4: lines}

        def mapping(m, number):
            return dict(
                enumerate((number, m.start, m.limit, m.offset, text(m.file), text(m.build_id), m.has_functions), 1)
            )

        def function(f, number):
            return {1: number, 2: text(f.name), 3: text(f.system_name), 4: text(f.file), 5: f.start_line}

        # Each entry fills the tables that the later ones list.
        return {
            1: [value_type(pair) for pair in self.types],
            2: [sample(*entry) for entry in self.samples],
            4: [location(*entry) for entry in locations.items()],
            3: [mapping(*entry) for entry in mappings.items()],
            5: [function(*entry) for entry in functions.items()],
            11: value_type(self.period_type) if self.period_type else None,
            6: list(strings),
            9: self.time_ns,
            10: self.duration_ns,
            12: self.period,
        }

    def stacks(self, column=0) -> dict[str, int]:
        """{"root;leaf": value} for one sample type, with a frame for each line."""
        sums = Counter()
        for locations, values, _ in self.samples:
            sums[";".join(line.name for location in locations for line in location.lines)] += values[column]
        return {stack: value for stack, value in sums.items() if value}


def parse(data: bytes) -> Profile:
    """Reads a profile, gzipped or not."""
    message = decode(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    strings = [entry.decode(errors="surrogateescape") for entry in message[6]] or [""]

    def text(fields, number):
        return strings[scalar(fields, number)]

    def table(number, read):
        return {scalar(fields, 1): read(fields) for fields in map(decode, message[number])}

    def value_type(entry):
        fields = decode(entry)
        return f"{text(fields, 1)}:{text(fields, 2)}"

    def location(fields):
        lines = [functions[scalar(line, 1)]._replace(line=scalar(line, 2)) for line in map(decode, fields[4])]
        return Location(tuple(reversed(lines)), scalar(fields, 3), mappings.get(scalar(fields, 2)))

    mappings = table(3, lambda m: Mapping(text(m, 5), text(m, 6), *(scalar(m, number) for number in (2, 3, 4, 7))))
    functions = table(5, lambda f: Line(text(f, 2), text(f, 4), 0, scalar(f, 5), text(f, 3)))
    locations = table(4, location)
    profile = Profile(
        *map(value_type, message[1]),
        period_type=value_type(scalar(message, 11, b"")),
        period=scalar(message, 12),
        time_ns=scalar(message, 9),
    )
    profile.duration_ns = scalar(message, 10)
    for sample in map(decode, message[2]):
        labels = {text(label, 1): text(label, 2) or scalar(label, 3) for label in map(decode, sample[3])}
        stack = [locations[number] for number in reversed(integers(sample[1]))]
        profile.add(stack, *integers(sample[2]), labels=labels)
    return profile
