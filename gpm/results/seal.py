"""Telling a damaged file from a whole one before HDF5 parses it, as damage can hang HDF5.

A seal follows the end of the HDF5 data, where every reader ignores it: a mark, and the SHA-256
digest of all that comes before. Offsets are those of the HDF5 File Format Specification.
"""

import hashlib
import re

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MARK = b"gpm sha256:"
_SEAL_BYTES = len(_MARK) + hashlib.sha256().digest_size
_HEAP_START = re.compile(b"GCOL\x01\0\0\0")
_HEAP_HEADER = _OBJECT_HEADER = 16


def seal_of(content: bytes | memoryview) -> bytes:
    return _MARK + hashlib.sha256(content).digest()


def is_sealed(content: bytes) -> bool:
    """Whether the file has a seal's mark, or just the room for a seal that damage has wiped."""
    superblock_version = int.from_bytes(content[8:9])
    hdf5_bytes = _number(content, 40 if superblock_version == 0 else 28, 8)
    return content[-_SEAL_BYTES:].startswith(_MARK) or len(content) == hdf5_bytes + _SEAL_BYTES


def matches_seal(content: bytes) -> bool:
    return content[-_SEAL_BYTES:] == seal_of(memoryview(content)[:-_SEAL_BYTES])


def heaps_are_whole(content: bytes) -> bool:
    """Whether each heap of strings can be walked to its end. HDF5 never leaves a zeroed one."""
    for heap in _HEAP_START.finditer(content):
        place, end = heap.start() + _HEAP_HEADER, heap.start() + _number(content, heap.end(), 8)
        while place + _OBJECT_HEADER <= end:
            is_free_space, size = _number(content, place, 2) == 0, _number(content, place + 8, 8)
            if is_free_space and size == 0:
                return False
            place += size if is_free_space else _OBJECT_HEADER + -(-size // 8) * 8
        if place > end:
            return False
    return True


def _number(content: bytes, start: int, length: int) -> int:
    return int.from_bytes(content[start : start + length], "little")
