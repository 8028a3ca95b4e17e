"""How to run Shop.java, and which stacks it can have."""

import re
import subprocess

from hotspot import jdks
from lib.cgroup import Cgroup
from lib.profile import Profile, Stack

NEW_LAMBDA = "Shop$$Lambda.<init>"
CALLS = {
    "Shop.main": {"Shop.prepare", "Shop.first", "Shop.results"},
    "Shop.<clinit>": {"Shop$Circle.<init>", "Shop$Square.<init>", "Shop$Line.<init>"},
    "Shop.prepare": {"Shop.apply", "Shop.viaC", "Shop.catcher", "Shop$Second.<init>", NEW_LAMBDA},
    "Shop.first": {"Shop.recurse", "Shop.dispatch", "Shop.apply", NEW_LAMBDA},
    "Shop.recurse": {"Shop.recurse"},
    "Shop.dispatch": {"Shop$Circle.area", "Shop$Square.area", "Shop$Line.area"},
    "Shop$Circle.area": {"Shop.round"},
    "Shop$Square.area": {"Shop.corner"},
    "Shop.apply": {"Shop$$Lambda.applyAsInt"},
    "Shop$$Lambda.applyAsInt": {"Shop.lambda$first", "Shop.lambda$prepare"},
    "Shop.lambda$first": {"Shop.inLambda"},
    "Shop$Second.run": {"Shop.second"},
    "Shop.second": {"Shop.catcher", "Shop.allocate", "Shop.viaC"},
    "Shop.catcher": {"Shop.thrower"},
    "Shop.thrower": {"Shop$Failure.<init>"},
    "Shop.viaC": {"Shop.inC"},
    "Shop.inC": {"Java_Shop_inC"},
    "Java_Shop_inC": {"work_in_c", "Shop.calledBack"},
    "Shop.results": {"Shop.local", "Shop.weak"},
    "Shop.local": {"Java_Shop_local"},
    "Shop.weak": {"Java_Shop_weak"},
    "Shop$Virtual.run": {"Shop$Virtual.park"},
    "Shop$Virtual.park": {"Shop$Virtual.park", "Shop.dispatch", "Shop.recurse"},
}
ROOTS = {"Shop.<clinit>", "Shop.main", "Shop$Second.run", "Shop$Virtual.run"}
KNOWN_CHAINS = [
    "Shop.main Shop.first Shop.recurse Shop.recurse Shop.recurse",
    "Shop.main Shop.first Shop.dispatch Shop$Circle.area",
    "Shop.main Shop.first Shop.apply",
    "Shop$Second.run Shop.second Shop.catcher Shop.thrower Shop$Failure.<init>",
    "Shop$Second.run Shop.second Shop.allocate",
    "Shop$Second.run Shop.second Shop.viaC Shop.inC Java_Shop_inC work_in_c",
    "Shop$Second.run Shop.second Shop.viaC Shop.inC Java_Shop_inC Shop.calledBack",
]


def arguments(*flags: str) -> tuple[object, ...]:
    return "-Xmx128m", *flags, "-cp", jdks.classes(), "Shop", jdks.native_library()


def begin(cgroup: Cgroup, *command: object) -> "subprocess.Popen[bytes]":
    process = cgroup.spawn(*command, stdout=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == b"begun\n"
    return process


def chain(stack: Stack) -> tuple[str, ...]:
    """The shop's own frames, with no ending, and no number in the names of lambdas."""
    names = (re.sub(r"\$\d+|_\[j\]$", "", frame) for frame in stack.user)
    return tuple(name for name in names if re.match("Shop[.$]|Java_Shop|work_in_c", name))


def is_possible(stack: Stack) -> bool:
    names = chain(stack)
    # Until a new JVM has been read, only native frames have names, so the root is not known.
    is_unread = "[anonymous]" in stack.user and not any(f.endswith("_[j]") for f in stack.user)
    if names and not stack.incomplete and not is_unread and names[0] not in ROOTS:
        return False
    return all(callee in CALLS.get(caller, ()) for caller, callee in zip(names, names[1:]))


def assert_possible(profile: Profile) -> None:
    impossible = profile.where(lambda stack: not is_possible(stack))
    assert profile.total and not impossible.total, str(impossible)


def is_of_java(stack: Stack) -> bool:
    """Whether it has generated code, named or not. The JVM's own threads have none."""
    return any(frame.endswith("_[j]") or frame == "[anonymous]" for frame in stack.user)


def is_whole(stack: Stack) -> bool:
    return not stack.incomplete and "[anonymous]" not in stack.user and bool(chain(stack))


def assert_sound(profile: Profile, *more_chains: str) -> None:
    print(f"{profile.total} samples, {profile.share(is_whole):.2%} whole")
    assert_possible(profile)
    assert profile.share(is_whole) >= 0.99, str(profile.where(lambda s: not is_whole(s)))
    seen = "\n".join(map(" ".join, profile.counts(chain)))
    missing = [known for known in (*KNOWN_CHAINS, *more_chains) if known not in seen]
    assert not missing, missing
