"""How much the sampling program takes of what Linux 5.10 allows, so that room stays for runtimes.

Run it with -s to see the figures.
"""

import re
from collections.abc import Callable
from pathlib import Path

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from lib.build import ROOT, agent_for
from lib.build import build as compiled
from lib.entry import output_of

PROGRAM = "on_sample"
BUILDS = "sampler", "sampler_full"
# What is measured: the kernel's limit, and the most that we let each of those builds take.
BUDGETS = {
    "nested calls": (8, 6, 7),
    "bytes of stack": (512, 352, 416),
    "bytes of a per-CPU value": (32768, 27000, 27000),
    "verified instructions": (1_000_000, 100_000, 400_000),
}
STACK_STEP = 32  # each function's stack is rounded up to this, and takes at least this


def calls_by_function(bpf_object: Path) -> dict[str, set[str]]:
    """Every function of the programs is global, so each call of one has a relocation."""
    calls: dict[str, set[str]] = {}
    for line in output_of("llvm-objdump", "-dr", bpf_object).splitlines():
        if (label := re.fullmatch(r"\w+ <(\w+)>:", line)) and not label[1].startswith("LBB"):
            callees = calls[label[1]] = set()
        elif call := re.search(r"R_BPF_64_32\s+(\S+)", line):
            callees.add(call[1])
    return calls


def heaviest_chain(calls: dict[str, set[str]], weight: Callable[[str], int]) -> list[str]:
    def from_function(name: str) -> list[str]:
        chains = (from_function(callee) for callee in sorted(calls[name]))
        return [name, *max(chains, key=lambda chain: sum(map(weight, chain)), default=[])]

    return from_function(PROGRAM)


def assert_leaves_room(guest, objects, build):
    variables = "STACKFOLD_BPF_LOG=all" + " STACKFOLD_BPF_FULL=1" * (build == "sampler_full")
    result = guest.run(f"export {variables}; record -d 0.1 -- spinner", timeout_s=600)
    profile_of(result)
    # The last object that libbpf tells of is the one that runs.
    log = result.stderr.rpartition("loading object")[2]
    assert log.startswith(f" '{build}_bpf'") and "agent: warning" not in log
    verdict = log.partition(f"prog '{PROGRAM}': -- BEGIN PROG LOAD LOG --")[2]
    # The verifier lists the functions' stacks in the order in which libbpf has appended them.
    functions = [PROGRAM, *re.findall(rf"prog '{PROGRAM}': added .* sub-prog '(\w+)'", log)]
    verdict = verdict.partition("-- END PROG LOAD LOG --")[0]
    sizes = re.search(r"stack depth (\S+)", verdict)[1].split("+")
    stacks = {
        name: -(-max(int(size), 1) // STACK_STEP) * STACK_STEP
        for name, size in zip(functions, sizes, strict=True)
    }
    calls = calls_by_function(objects / f"{build}.bpf.o")
    deepest, largest = heaviest_chain(calls, lambda _: 1), heaviest_chain(calls, stacks.get)
    values = {
        name: int(size)
        for name, size in re.findall(r"map '(\w*scratch)': found value_size = (\d+)", log)
    }

    used = {
        "nested calls": (len(deepest), " > ".join(deepest)),
        "bytes of stack": (
            sum(map(stacks.get, largest)),
            " > ".join(f"{name} {stacks[name]}" for name in largest),
        ),
        "bytes of a per-CPU value": (max(values.values()), values),
        "verified instructions": (int(re.search(r"processed (\d+) insns", verdict)[1]), ""),
    }
    for what, (figure, detail) in used.items():
        print(f"{figure:7} of {BUDGETS[what][0]:7} {what}  {detail}")
    ours = 1 + BUILDS.index(build)
    assert not [what for what, (figure, _) in used.items() if figure > BUDGETS[what][ours]]


# The verifier measures only the code that can run, and 6.1 keeps mappings in another tree.
@pytest.mark.parametrize("kernel", ["5.10", "6.1"], indirect=True, scope="package")
@pytest.mark.parametrize("build", BUILDS)
def test_sampling_program_leaves_room(guest, build):
    assert_leaves_room(guest, ROOT / "build", build)


@pytest.fixture(scope="module")
def arm64_guest():
    programs = agent_for("arm64"), compiled("spinner.c", "-static", arch="arm64")
    with machine.boot(kernels.fetch("5.10", "arm64"), programs) as guest:
        yield guest


@pytest.mark.full
@pytest.mark.parametrize("build", BUILDS)
def test_sampling_program_for_arm64_leaves_room(arm64_guest, build):
    assert_leaves_room(arm64_guest, ROOT / "build/arm64", build)
