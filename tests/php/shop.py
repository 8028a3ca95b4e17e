"""The chains of calls that programs/shop.php makes."""

import re
import subprocess
from collections.abc import Iterable

from lib.cgroup import Cgroup
from lib.profile import Profile, Stack

Chain = tuple[str, ...]
FRAME = re.compile(r"(?:Shop\\)?(.*) \(shop\.php.*\)")
# PHP's and the extension's functions that the shop calls, and the extension's native frames.
OTHERS = "array_map preg_match spin zif_spin native_loop call_back zif_call_back".split()
SERVING = [
    ("{main}", "serve", *rest)
    for rest in (
        ("Cart::total", "burn"),
        ("Cart::prüfe_价格", "burn"),
        ("Cart::pack", "spin", "zif_spin", "native_loop"),
        ("Cart::weigh", "array_map", "Cart::{closure}", "burn"),
        ("class@anonymous::browse", "burn"),
        ("orders", "boxes", "items", "burn"),
        ("orders", "Shelf::current", "burn"),
        ("call_back", "zif_call_back", "respond", "burn"),
        ("call_back", "zif_call_back", "Receipt::__destruct", "burn"),
        ("search", "preg_match"),
    )
]
IN_FIBERS = [("{main}", "fibers", "burn"), ("task", "burn")]
# These take too little time to be sampled for certain.
BRIEF = [
    ("{main}", "serve", "call_back", "zif_call_back", "pay"),
    *(("{main}", "serve", "orders", f"Shelf::{name}") for name in "key next rewind valid".split()),
]


def chain(stack: Stack) -> Chain:
    matches = ((FRAME.fullmatch(frame), frame) for frame in stack.user)
    return tuple(
        match[1] if match else frame for match, frame in matches if match or frame in OTHERS
    )


def beginnings(chains: Iterable[Chain]) -> set[Chain]:
    return {each[:length] for each in chains for length in range(1, len(each) + 1)}


def assert_chains(
    profile: Profile,
    chains: list[Chain],
    brief: Iterable[Chain] = (),
    excused: float = 0,
    from_start: bool = False,
) -> None:
    """Each is seen, 99% of the samples are on the way into one, and none has another caller.

    With `from_start` the profile has PHP's start and end, where a whole stack has no function.
    """

    def is_right(stack: Stack) -> bool:
        is_outside = not chain(stack) and not {"zend_execute", "execute_ex"} & {*stack.user}
        return not stack.incomplete and (chain(stack) in known or from_start and is_outside)

    known = beginnings([*chains, *brief])
    named = profile.where(lambda stack: any(map(FRAME.fullmatch, stack.user)))
    parts = {each[start:] for each in known for start in range(len(each))}
    impossible = named.where(
        lambda stack: chain(stack) not in (parts if stack.incomplete else known)
    )
    missed = profile.where(lambda stack: not is_right(stack))

    print(f"{1 - missed.total / profile.total:.2%} of {profile.total} samples are whole and named")
    assert not impossible.total, str(impossible)
    assert missed.total - excused <= 0.01 * profile.total, f"of {profile.total}: {missed}"
    assert set(chains) <= set(profile.counts(chain)), str(profile)


def begin(cgroup: Cgroup, *command: object) -> None:
    output = cgroup.spawn(*command, stdout=subprocess.PIPE).stdout
    assert output and output.readline() == b"begun\n"
    cgroup.wait_for_cpu(0.05)
