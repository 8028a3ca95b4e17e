"""Which stacks Shop.cs can have."""

import re

from lib.profile import Stack

CALLS = {
    "Cart.Main": {"Cart.First"},
    "Cart.First": {
        *("Cart.Recurse", "Cart.Dispatch", "Cart.Generic", "Cart.Apply"),
        *("Cart.Dynamic", "Cart.Tidy", "Native.OnStack"),
    },
    "Cart.Recurse": {"Cart.Recurse"},
    "Cart.Dispatch": {"Circle.Area", "Square.Area", "Line.Area"},
    "Cart.Generic": {"Shelf<T>.Row.Pick<U>"},
    "Shelf<T>.Row.Pick<U>": {"Cart.Spin"},
    "Cart.Apply": {"Cart.Apply.<lambda1>", "Cart.<closure>..ctor"},
    "Cart.Apply.<lambda1>": {"Cart.Apply.Local"},
    "Cart.Apply.Local": {"Cart.Spin"},
    "Cart.Dynamic": {"Emitted"},
    "Emitted": {"Cart.Spin"},
    "Cart.Tidy": {"Cart.Thin", "Cart.Spin"},
    "Cart.Thin": {"Cart.Spin"},
    "Native.OnStack": {"Cart.Spin"},
    "Cart.Second": {"Native.ViaC", "Cart.Sort", "Cart.Catcher", "Cart.TotalAsync"},
    "Native.ViaC": {"shop_in_c", "Native.InC"},
    "Native.InC": {"shop_in_c"},
    "shop_in_c": {"work_in_c", "Native.CalledBack"},
    "Native.CalledBack": {"Cart.Spin"},
    "Cart.Sort": {"Cart.Compare"},
    # A handler runs on top of the frames that have thrown.
    "Cart.Catcher": {"Cart.Thrower", "Cart.Spin"},
    "Cart.Thrower": {"Cart.Catcher"},
    # The method that starts an async one has its name too.
    "Cart.TotalAsync": {"Cart.TotalAsync", "Cart.Spin"},
}
ROOTS = {"Cart.Main", "Cart.Second", "Cart.TotalAsync"}
# The shop has all of these whatever compiles it.
KNOWN_CHAINS = [
    "Cart.Main Cart.First Cart.Recurse Cart.Recurse Cart.Recurse",
    "Cart.Main Cart.First Cart.Dispatch Circle.Area",
    "Cart.Main Cart.First Cart.Generic Shelf<T>.Row.Pick<U> Cart.Spin",
    "Cart.Main Cart.First Cart.Apply Cart.Apply.<lambda1> Cart.Apply.Local Cart.Spin",
    "Cart.Main Cart.First Cart.Dynamic Emitted Cart.Spin",
    "Cart.Main Cart.First Cart.Tidy Cart.Thin Cart.Spin",
    "Cart.Main Cart.First Cart.Tidy Cart.Spin",
    "Cart.Main Cart.First Native.OnStack Cart.Spin",
    "shop_in_c work_in_c",
    "shop_in_c Native.CalledBack Cart.Spin",
    "Cart.Second Cart.Sort Cart.Compare",
    "Cart.Second Cart.Catcher Cart.Thrower",
    "Cart.TotalAsync Cart.Spin",
]
OWN = re.compile(r"Shop\.(\S+)|(Emitted|shop_in_c|work_in_c)")


def chain(stack: Stack) -> tuple[str, ...]:
    """The shop's own frames, with no namespace, source or ending."""
    found = (OWN.fullmatch(frame.removesuffix("_[j]").split(" (")[0]) for frame in stack.user)
    return tuple(match[1] or match[2] for match in found if match)


def is_possible(stack: Stack) -> bool:
    names = chain(stack)
    if "Cart..cctor" in names:  # whichever method first needs the class runs it
        names = names[: names.index("Cart..cctor")]
    if names and not stack.incomplete and names[0] not in ROOTS:
        return False
    calls = zip(names, names[1:])
    gaps = [(caller, callee) for caller, callee in calls if callee not in CALLS.get(caller, ())]
    # A frame with no name may be the one method between two others.
    return len(gaps) <= sum(map(is_nameless, stack.user)) and all(
        any(callee in CALLS.get(between, ()) for between in CALLS.get(caller, ()))
        for caller, callee in gaps
    )


def is_nameless(frame: str) -> bool:
    return frame == "[anonymous]" or ".dll+0x" in frame


def is_of_dotnet(stack: Stack) -> bool:
    """Whether it has a method, named or not. The runtime's own threads have none."""
    return any(frame.endswith("_[j]") or is_nameless(frame) for frame in stack.user)


def is_whole(stack: Stack) -> bool:
    return not stack.incomplete and not any(map(is_nameless, stack.user))
