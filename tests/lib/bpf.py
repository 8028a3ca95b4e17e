"""The few bpf(2) commands by which a test or benchmark gets at another process's BPF objects."""

import contextlib
import ctypes
import os
import platform
import struct
from collections.abc import Iterator
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
MAP_LOOKUP_ELEM, MAP_GET_NEXT_KEY, PROG_LOAD, PROG_GET_FD_BY_ID = 1, 4, 5, 13
MAP_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD, MAP_FREEZE, ENABLE_STATS = 14, 15, 22, 32
MAP_TYPE_ARRAY_OF_MAPS, MAP_TYPE_HASH_OF_MAPS, MAP_TYPE_RINGBUF = 12, 13, 27
PROG_TYPE_PERF_EVENT = 7
MOST_MAPS_OF_A_PROGRAM = 64

_libc = ctypes.CDLL(None, use_errno=True)


def system_call(*arguments: object) -> int:
    result: int = _libc.syscall(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _bpf(command: int, layout: str, *fields: int) -> int:
    attr = struct.pack(layout, *fields)
    return system_call(SYS_BPF, command, ctypes.create_string_buffer(attr), len(attr))


@contextlib.contextmanager
def _closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


def fd_info(pid: int | str, fd: int | str) -> dict[str, int]:
    """The decimal fields that the kernel shows for a descriptor."""
    lines = Path(f"/proc/{pid}/fdinfo/{fd}").read_text().splitlines()
    fields = (line.partition(":") for line in lines)
    return {name: int(value) for name, _, value in fields if value.strip().isdigit()}


def timing_programs() -> contextlib.AbstractContextManager[int]:
    """The kernel times BPF programs for as long as this is held."""
    return _closing(_bpf(ENABLE_STATS, "I", 0))


def open_program(program_id: int) -> int:
    return _bpf(PROG_GET_FD_BY_ID, "I", program_id)


def load_empty_program() -> contextlib.AbstractContextManager[int]:
    """`return 0`, for a perf event."""
    code = ctypes.create_string_buffer(struct.pack("<QQ", 0xB7, 0x95))  # r0 = 0; exit
    licence = ctypes.create_string_buffer(b"GPL")
    addresses = ctypes.addressof(code), ctypes.addressof(licence)
    return _closing(_bpf(PROG_LOAD, "IIQQ", PROG_TYPE_PERF_EVENT, 2, *addresses))


def maps_of(program_fd: int) -> list[int]:
    """The IDs of the maps that a program uses, which live on if their descriptors are closed."""
    ids = (ctypes.c_uint32 * MOST_MAPS_OF_A_PROGRAM)()
    # struct bpf_prog_info, up to nr_map_ids and map_ids.
    fields = struct.pack("52xIQ", len(ids), ctypes.addressof(ids))
    info = ctypes.create_string_buffer(fields, len(fields))
    _bpf(OBJ_GET_INFO_BY_FD, "IIQ", program_fd, len(info), ctypes.addressof(info))
    return [map_id for map_id in ids if map_id]


def _inner_maps(fd: int, info: dict[str, int]) -> Iterator[int]:
    key, inner = ctypes.create_string_buffer(info["key_size"]), ctypes.c_uint32()
    previous = 0
    with contextlib.suppress(FileNotFoundError):
        for _ in range(info["max_entries"]):
            _bpf(MAP_GET_NEXT_KEY, "IQQ", fd, previous, ctypes.addressof(key))
            previous = ctypes.addressof(key)
            with contextlib.suppress(FileNotFoundError):
                _bpf(MAP_LOOKUP_ELEM, "IQQ", fd, previous, ctypes.addressof(inner))
                yield inner.value


def map_sizes(map_id: int) -> dict[int, int]:
    """Bytes by map ID, for this map and the maps that it holds."""
    with _closing(_bpf(MAP_GET_FD_BY_ID, "I", map_id)) as fd:
        info = fd_info("self", fd)
        sizes = {map_id: info["memlock"]}
        if info["map_type"] == MAP_TYPE_RINGBUF:
            # Before Linux 6.4 a ring reports nothing.
            sizes[map_id] = max(info["memlock"], info["max_entries"])
        if info["map_type"] in (MAP_TYPE_ARRAY_OF_MAPS, MAP_TYPE_HASH_OF_MAPS):
            for inner in _inner_maps(fd, info):
                with contextlib.suppress(FileNotFoundError):
                    sizes.update(map_sizes(inner))
        return sizes


def freeze_map(map_id: int) -> None:
    """From now on, user space cannot write to it."""
    with _closing(_bpf(MAP_GET_FD_BY_ID, "I", map_id)) as fd:
        _bpf(MAP_FREEZE, "I", fd)


def held_by(pid: int, kind: str) -> Iterator[int]:
    """The IDs of a process's BPF objects of one kind: "map" or "prog"."""
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError, KeyError):
            if os.readlink(f"/proc/{pid}/fd/{fd}") == f"anon_inode:bpf-{kind}":
                yield fd_info(pid, fd)[f"{kind}_id"]


class Programs:
    """Those of some processes. They are held open, to be read after their owners have gone."""

    def __init__(self) -> None:
        self._fds: dict[int, int] = {}

    def find(self, pid: int) -> set[int]:
        """Adds a process's programs, and returns the IDs of their maps."""
        maps: set[int] = set()
        for program_id in held_by(pid, "prog"):
            with contextlib.suppress(FileNotFoundError):
                if program_id not in self._fds:
                    self._fds[program_id] = open_program(program_id)
                maps.update(maps_of(self._fds[program_id]))
        return maps

    def _infos(self) -> list[dict[str, int]]:
        return [fd_info("self", fd) for fd in list(self._fds.values())]

    def cpu_seconds(self) -> float:
        return sum(info["run_time_ns"] for info in self._infos()) / 1e9

    def samples(self) -> int:
        """How often a perf event has run one of them."""
        return sum(i["run_cnt"] for i in self._infos() if i["prog_type"] == PROG_TYPE_PERF_EVENT)

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.popitem()[1])
