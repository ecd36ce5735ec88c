"""The protobuf wire format, without schemas."""

import struct
from collections import defaultdict


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def packed(values) -> bytes:
    return b"".join(map(varint, values))


def fixed64(number: int, value: int) -> bytes:
    return varint(number << 3 | 1) + struct.pack("<Q", value)


def field(number: int, value) -> bytes:
    """An int is a varint, a float a double, a dict a message, a list a repeated field, and None nothing."""
    match value:
        case None:
            return b""
        case int():
            return varint(number << 3) + varint(value)
        case float():
            return varint(number << 3 | 1) + struct.pack("<d", value)
        case str():
            return field(number, value.encode(errors="surrogateescape"))
        case dict():
            return field(number, encode(value))
        case list():
            return b"".join(field(number, item) for item in value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def encode(message: dict) -> bytes:
    """{field number: value} as bytes."""
    return b"".join(field(number, value) for number, value in message.items())


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The value at `at`, and the offset after it."""
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def decode(data: bytes) -> dict[int, list]:
    """{field number: values}. A varint is an int, and all else is bytes. An absent field reads as []."""
    fields = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        if key & 7 == 0:
            value, at = read_varint(data, at)
        else:
            size, at = read_varint(data, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
            value, at = data[at : at + size], at + size
            assert len(value) == size, "the message is cut short"
        fields[key >> 3].append(value)
    return fields


def scalar(fields: dict[int, list], number: int, default=0):
    return fields[number][-1] if fields[number] else default


def integers(values: list) -> list[int]:
    """The values of a repeated integer field, packed or not."""
    out = []
    for value in values:
        data = varint(value) if isinstance(value, int) else value
        at = 0
        while at < len(data):
            item, at = read_varint(data, at)
            out.append(item)
    return out
