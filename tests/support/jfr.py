"""Writes small JFR files, for the events and the damage that no real recording holds.

    chunk = Chunk().event("jdk.FileRead", at=5, duration=7, stack="Shop.main;Shop.read", path="a", bytesRead=9)
    client.ingest("shop", bytes(chunk), format="jfr")

An event's type is declared by its first use: a str is a string, an int a long, and so on; a dict is an inline struct.
"""

import struct
import uuid
from dataclasses import dataclass

from support.client import T0

START = T0 * 10**6  # of a chunk, in nanoseconds
START_TICKS = 10**12


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 0x7F and len(out) < 8:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def string(text: str | None) -> bytes:
    return b"\0" if text is None else b"\3" + varint(len(text.encode())) + text.encode()


def record(type_id: int, body: bytes) -> bytes:
    """With its size padded to four bytes, as the JDK writes it."""
    size = 4 + len(varint(type_id)) + len(body)
    return bytes(size >> shift & 0x7F | (shift < 21) << 7 for shift in (0, 7, 14, 21)) + varint(type_id) + body


@dataclass(frozen=True)
class Value:
    """The bytes of a field, and how it is declared."""

    type: str
    data: bytes
    pooled: bool = False
    array: bool = False
    unit: str = ""


@dataclass(frozen=True)
class Class:
    name: str


class Chunk:
    def __init__(self, start=START, ticks_per_second=10**9, first_id=100):
        self.header = {"major": 2, "minor": 1, "start": start, "rate": ticks_per_second, "state": 0, "flags": 1}
        self.first_id = first_id
        self.types: dict[str, dict[str, Value]] = {}
        self.simple = set()
        self.pools: dict[str, dict[bytes, int]] = {}
        self.records: list[bytes] = []
        self.delta = 0  # of the checkpoint

    def id(self, name: str) -> int:
        self.types.setdefault(name, {})
        return self.first_id + list(self.types).index(name)

    def struct(self, type_name: str, /, **fields) -> Value:
        values = {name: self.value(value, f"{type_name}${name}") for name, value in fields.items()}
        self.id(type_name)
        self.types[type_name] = self.types[type_name] or values
        assert list(self.types[type_name]) == list(values), f"{type_name} has other fields"
        return Value(type_name, b"".join(value.data for value in values.values()))

    def pooled(self, value: Value) -> Value:
        self.id(value.type)
        pool = self.pools.setdefault(value.type, {})
        return Value(value.type, varint(pool.setdefault(value.data, len(pool) + 1)), pooled=True)

    def symbol(self, text, type_name="jdk.types.Symbol") -> Value:
        self.simple.add(type_name)
        return self.pooled(self.struct(type_name, string=text))

    def value(self, value, struct_name="") -> Value:
        match value:
            case bool():
                value = Value("boolean", bytes([value]))
            case int():
                value = Value("long", varint(value))
            case float():
                value = Value("float", struct.pack(">f", value))
            case str() | None:
                value = Value("java.lang.String", string(value))
            case Class():
                value = self.pooled(self.struct("java.lang.Class", name=self.symbol(value.name)))
            case dict():
                value = self.struct(struct_name, **value)
        self.id(value.type)
        return value

    def method(self, class_name: str, name) -> Value:
        return self.pooled(self.struct("jdk.types.Method", type=Class(class_name), name=self.symbol(name)))

    def stack(self, frames, line=1) -> Value:
        """`frames` is "Root.a;Leaf.b" or a list of methods. With none, the key is in no pool."""
        if not frames:
            return Value("jdk.types.StackTrace", varint(0), pooled=True)
        if isinstance(frames, str):
            frames = [self.method(*frame.rsplit(".", 1)) for frame in frames.split(";")]
        number = Value("int", varint(line & 0xFFFFFFFF))
        data = [
            self.struct("jdk.types.StackFrame", method=m, lineNumber=number, bytecodeIndex=0, type=0) for m in frames
        ]
        array = Value("jdk.types.StackFrame", varint(len(data)) + b"".join(f.data for f in reversed(data)), array=True)
        return self.pooled(self.struct("jdk.types.StackTrace", truncated=False, frames=array))

    def event(self, type_name: str, /, at=0, duration=0, stack="", thread="main", **fields) -> "Chunk":
        """`at` is in ticks from the chunk's start."""
        common = {
            "startTime": START_TICKS + at,
            "duration": duration,
            "eventThread": self.pooled(self.struct("java.lang.Thread", osName=thread[:15], javaName=thread)),
            "stackTrace": stack if isinstance(stack, Value) else self.stack(stack),
        }
        self.records.append(record(self.id(type_name), self.struct(type_name, **common, **fields).data))
        return self

    def setting(self, name, value, of="jdk.ExecutionSample", at=0) -> "Chunk":
        return self.event("jdk.ActiveSetting", at=at, id=self.id(of), name=name, value=value)

    def metadata(self) -> bytes:
        strings: dict[str, int] = {}

        def element(tag, attributes, children=()) -> bytes:
            texts = [str(text) for pair in attributes.items() for text in pair]
            tag, *pairs = (varint(strings.setdefault(text, len(strings))) for text in (tag, *texts))
            return tag + varint(len(attributes)) + b"".join(pairs) + varint(len(children)) + b"".join(children)

        def field(name, value: Value) -> bytes:
            attributes = {"name": name, "class": self.id(value.type)}
            attributes |= {"constantPool": "true"} if value.pooled else {}
            attributes |= {"dimension": 1} if value.array else {}
            units = [element("annotation", {"class": timespan, "value": value.unit})] if value.unit else []
            return element("field", attributes, units)

        def declaration(name, fields) -> bytes:
            attributes = {"name": name, "id": self.id(name)} | ({"simpleType": "true"} if name in self.simple else {})
            return element("class", attributes, [field(*pair) for pair in fields.items()])

        timespan = self.id("jdk.jfr.Timespan")
        root = element("root", {}, [element("metadata", {}, [declaration(*pair) for pair in list(self.types.items())])])
        return record(0, bytes(3) + varint(len(strings)) + b"".join(map(string, strings)) + root)

    def checkpoint(self) -> bytes:
        body = bytes(2) + varint(self.delta) + b"\0" + varint(len(self.pools))
        for name, pool in self.pools.items():
            body += varint(self.id(name)) + varint(len(pool)) + b"".join(varint(k) + v for v, k in pool.items())
        return record(1, body)

    def __bytes__(self) -> bytes:
        """Any field of the header can be falsified through `header`."""
        events, checkpoint, metadata = b"".join(self.records), self.checkpoint(), self.metadata()
        places = {"checkpoint": 68 + len(events), "metadata": 68 + len(events) + len(checkpoint)}
        fields = (
            {"size": places["metadata"] + len(metadata), "span": 10**9, "ticks": START_TICKS} | places | self.header
        )
        order = ("major", "minor", "size", "checkpoint", "metadata", "start", "span", "ticks", "rate", "state", "flags")
        return b"FLR\0" + struct.pack(">HH7qBxH", *(fields[name] for name in order)) + events + checkpoint + metadata


class Service:
    """A service of its own on a server that many tests share."""

    def __init__(self, client):
        self.client = client
        self.name = f"s{uuid.uuid4().hex}"

    def send(self, *chunks, tags="", **params):
        return self.client.ingest(self.name + tags, b"".join(map(bytes, chunks)), format="jfr", from_=T0, **params)

    def selector(self, matchers="") -> str:
        return f'{{service_name="{self.name}",{matchers}}}'

    def stacks(self, metric, matchers="", **fields) -> dict[str, int]:
        return self.client.stacks(metric, self.selector(matchers), **fields)

    def total(self, metric, matchers="") -> int:
        return self.client.total(metric, self.selector(matchers))

    def get(self, route, metric="", matchers="", **params):
        """One of Basalt's own routes, over the hour either side of T0."""
        params = {"from_": T0 - 3_600_000, "until": T0 + 3_600_000, **params}
        return self.client.get(f"/basalt/v1/{route}", query=metric + self.selector(matchers), **params)

    def points(self, metric, matchers="") -> dict:
        return self.get("aggregate", metric, matchers).ok().json()["groups"][0]
