"""Histories to pack, and a daemon that does it."""

import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from history import packed, stored
from history.commands import Daemon
from lib.wait import wait_until
from pages import made_up_history
from pages.made_up_history import API, DB, EVIL, START

PACK_1 = Path(__file__).with_name("pack_1")
FOR_EVER = "--retain", "36500d"
NR_INTERVALS = 240
BLOCK_BYTES = 4096
# Half of what write_hours() takes, so that it all fits once over half is packed.
ROOM = NR_INTERVALS * BLOCK_BYTES // 2

FRAMES = "main handle parse parse2 parse::tail run_[i] com.shop.Cart.total_[j] café".split() + [
    "run (app.py)",
    "run (app.py:12)",
    "<module> (tool)",
    "libc.so.6+0x1f",
]


def write_hours(history: Path) -> Path:
    """Four hours in files of one block. The rate and event change, and the clock goes back."""
    chance = random.Random(1)
    processes = "server", "worker", "worker;[incomplete]"
    known = [
        ";".join([chance.choice(processes), *chance.choices(FRAMES, k=chance.randint(1, 7))])
        + chance.choice(("", "", ";read_[k]"))
        for _ in range(60)
    ]
    for number in range(NR_INTERVALS):
        names = [API, DB, EVIL, "/"][: 2 + number % 3]
        cgroups = {
            name: {stack: chance.choice((1, 1, 2, 300)) for stack in chance.sample(known, 12)}
            for name in chance.sample(names, len(names))
        }
        start = START + 60 * number - (1830 if 70 <= number < 80 else 0)
        with mock.patch.object(made_up_history, "FREQUENCY_HZ", 50 if number % 50 > 44 else 20):
            path = made_up_history.write_interval(
                history,
                start,
                cgroups,
                {API: number / 100} if number % 7 == 0 else {},
                event="page-faults" if number in (20, 21) else "cpu-clock",
            )
        assert path.stat().st_size <= BLOCK_BYTES
        path.rename(history / path.name.replace(f"-{start}.", f"-{number + 1}."))
    return history


def numbers_in(path: Path) -> range:
    """By its name."""
    if name := packed.NAME.fullmatch(path.name):
        return range(int(name[4]), int(name[5]) + 1)
    number = int(path.name.split("-")[2].split(".")[0])
    return range(number, number + 1)


def files_in(history: Path) -> list[Path]:
    return sorted(history.glob("2*"), key=lambda path: numbers_in(path)[0])


def bytes_in(history: Path) -> int:
    """Without the loose intervals that are in a pack too."""
    files = files_in(history)
    packs = [path for path in files if path.name.endswith("pack")]
    held = {number for path in packs for number in numbers_in(path)}
    total = 0
    for path in packs + [path for path in files if numbers_in(path)[0] not in held]:
        try:
            total += -(-path.stat().st_size // BLOCK_BYTES) * BLOCK_BYTES
        except FileNotFoundError:
            return bytes_in(history)
    return total


def pack(start: Callable[..., Daemon], target: Path, room: int, *more: object) -> Daemon:
    """Runs a daemon until its history fits, and removes the one interval that it adds."""
    running = start("--cgroup", target, "--interval", "1d", *FOR_EVER, "--max-disk", room, *more)
    running.wait_for_sampling()
    wait_until(lambda: bytes_in(running.history) <= room, "the history to fit")
    running.process.terminate()
    running.wait()
    files_in(running.history)[-1].unlink()
    return running


def contents(history: Path) -> dict[int, list[tuple[str, Counter[str]]]]:
    """The cgroups of each interval, by its number, and by the manual alone."""
    loose = {
        each.number: [(member.name, member.stacks) for member in each.members]
        for each in stored.read_all(history)
    }
    for each in packed.read_all(history):
        members = [(member.name, member.stacks) for member in each.members]
        assert loose.setdefault(each.number, members) == members
    return loose


def flip(path: Path, offset: int) -> None:
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)
