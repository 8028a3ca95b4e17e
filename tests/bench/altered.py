"""Copies of programs that no profiler can take for the original, as another version would be."""

import shutil
import struct
from pathlib import Path

PT_LOAD, PT_NOTE, PF_X = 1, 4, 1
SEGMENT = struct.Struct("<IIQQQQQQ")
BUILD_ID_NAME = struct.pack("<I4s", 3, b"GNU")


def altered_copy(original: Path, directory: Path, number: int) -> Path:
    """Of a 64-bit ELF file. It has another build ID, and `number` more bytes of code.

    Those bytes never run, but they make its unwind table differ, so that it cannot be shared.
    """
    copy = Path(shutil.copy(original, directory))
    with copy.open("r+b") as file:
        first, size, count = struct.unpack("<32xQ14xHH", file.read(58))
        for position in range(first, first + size * count, size):
            file.seek(position)
            *head, in_file, in_memory, align = SEGMENT.unpack(file.read(SEGMENT.size))
            kind, flags, offset = head[:3]
            if kind == PT_LOAD and flags & PF_X:
                file.seek(position)
                file.write(SEGMENT.pack(*head, in_file + number, in_memory + number, align))
            elif kind == PT_NOTE:
                file.seek(offset)
                if (found := file.read(in_file).find(BUILD_ID_NAME)) >= 0:
                    file.seek(offset + found + len(BUILD_ID_NAME))
                    file.write(struct.pack("<I", number))
    return copy
