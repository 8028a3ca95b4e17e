"""Follows the instructions of a function for arm64, to see what each has made of its frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

FP, LR, SP = 29, 30, 31


@dataclass(frozen=True)
class Frame:
    """How far below the CFA each lies, or None if that is unknown or it is not this frame's."""

    sp: int | None = 0
    fp: int | None = None
    record: int | None = None


def _field(word: int, low: int, width: int) -> int:
    return word >> low & (1 << width) - 1


def _signed(word: int, low: int, width: int) -> int:
    sign = 1 << width - 1
    return (_field(word, low, width) ^ sign) - sign


def _above(depth: int | None, offset: int) -> int | None:
    return None if depth is None else depth - offset


def _after_pair(frame: Frame, word: int) -> Frame:
    offset = _signed(word, 15, 7) * (16 if word >> 26 == 0b101011 else 8)
    moves_sp, is_indexed_first, is_load = (word >> bit & 1 for bit in (23, 24, 22))
    if word >> 26 == 0b101010 and (_field(word, 0, 5), _field(word, 10, 5)) == (FP, LR):
        record = _above(frame.sp, offset * is_indexed_first)
        frame = Frame(frame.sp) if is_load else replace(frame, record=record)
    return replace(frame, sp=_above(frame.sp, offset * moves_sp))


def _after(frame: Frame, word: int) -> Frame:
    to, base = _field(word, 0, 5), _field(word, 5, 5)
    if word & 0x3A000000 == 0x28000000 and base == SP:  # stp, ldp
        return _after_pair(frame, word)
    if word & 0x3B200400 == 0x38000400 and base == SP:  # str and ldr, which move sp
        return replace(frame, sp=_above(frame.sp, _signed(word, 12, 9)))
    if word & 0xBF800000 == 0x91000000 and to in (FP, SP):  # add and sub, of a number
        amount = _field(word, 10, 12) << 12 * _field(word, 22, 1)
        depth = _above(
            {FP: frame.fp, SP: frame.sp}.get(base), -amount if word >> 30 & 1 else amount
        )
        return replace(frame, sp=depth) if to == SP else replace(frame, fp=depth)
    if word & 0xBFE00000 == 0x8B200000 and to == SP:  # likewise, of a register
        return replace(frame, sp=None)
    return frame


def _steps(word: int) -> list[int]:
    """To the instructions that may run next."""
    if word & 0xFC000000 == 0x14000000:  # b
        return [_signed(word, 0, 26)]
    if word & 0xFF000000 == 0x54000000 or word & 0x7E000000 == 0x34000000:  # b.cond, cbz
        return [1, _signed(word, 5, 19)]
    if word & 0x7E000000 == 0x36000000:  # tbz
        return [1, _signed(word, 5, 14)]
    is_last = word & 0xFFBFFC00 == 0xD61F0000 or word & 0xFFE00000 == 0xD4200000  # br, ret, brk
    return [] if is_last else [1]


def frames(words: Sequence[int]) -> Iterator[tuple[int, Frame]]:
    """The frame before each instruction that is reached without a table of jumps."""
    seen, waiting = set(), [(0, Frame())]
    while waiting:
        at, frame = waiting.pop()
        if at in range(len(words)) and at not in seen:
            seen.add(at)
            yield at, frame
            waiting += [(at + step, _after(frame, words[at])) for step in _steps(words[at])]
