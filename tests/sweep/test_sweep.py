"""Unwind rules and names against their references. `-m full -s` prints the machine's totals."""

import subprocess
from pathlib import Path

import pytest

from lib.build import AGENT
from lib.stock import installed
from sweep.checks import Tally, check_flow, check_lengths, check_rules
from sweep.files import LIBC, LIBRARIES, cc1, every_program
from sweep.names import check_names

LIBCRYPTO = LIBRARIES / "libcrypto.so.3"
FEW = {
    "libc": LIBC,
    "libcrypto": LIBCRYPTO,
    "libgcrypt": LIBRARIES / "libgcrypt.so.20",
    "libstdc++": LIBRARIES / "libstdc++.so.6",
    "sqlite": LIBRARIES / "libsqlite3.so.0",
    "agent": AGENT,
    "cc1": cc1(),
}
few = pytest.mark.parametrize("path", FEW.values(), ids=FEW)
flow_modes = pytest.mark.parametrize("mode", ["symbols", "stripped"])

MOST_NOT_EXPRESSIBLE = 1e-6
# Not zero, since rules written by hand are wrong too, and some of clang's come late.
MOST_FLOW_WRONG = 0.0002
LEAST_FLOW_COVERAGE = 0.75
# A function with no frame pointer is not proven if it jumps to a cold part that is out of sight.
# So parts cover 61% of cc1, which has many such, where the whole file's first 2 MiB get 91%.
LEAST_COVERAGE_WITH_COLD_PARTS = 0.55


def explain(tally: Tally) -> str:
    return "\n".join([str(tally), *tally.examples[:50]])


def expect_right_rules(tally: Tally) -> None:
    counts = tally.counts
    assert counts["rows"] > 1000
    for fault in ("wrong", "not_compared", "loses_register", "leaks", "damaged"):
        assert not counts[fault], explain(tally)
    # The one is the end of glibc's setcontext(), where even sp is in memory.
    assert counts["not_expressible"] <= 1 + MOST_NOT_EXPRESSIBLE * counts["rows"], explain(tally)


def expect_right_flow(tally: Tally, least_coverage: float = LEAST_FLOW_COVERAGE) -> None:
    right, wrong = tally.counts["right"], tally.counts["wrong_cfa"] + tally.counts["wrong_fp"]
    assert right > least_coverage * (right + wrong + tally.counts["uncovered"]), str(tally)
    assert wrong <= MOST_FLOW_WRONG * right, explain(tally)
    # Counted apart, since rbx matters only under a caller that keeps its CFA there.
    assert tally.counts["wrong_bx"] <= MOST_FLOW_WRONG * right, explain(tally)


def expect_right_names(tally: Tally) -> None:
    counts = tally.counts
    assert not counts["wrong"] and not counts["wrong_source"], explain(tally)
    # LLVM lets a symbol with no size reach over the unnamed functions after it.
    assert counts["only_llvm_names"] < 0.05 * counts["equal"], str(tally)
    assert counts["only_llvm_has_source"] <= 0.01 * counts["line_equal"], str(tally)


@few
def test_rules_are_readelfs(path):
    expect_right_rules(check_rules(path))


@few
@flow_modes
def test_derived_rules_are_the_compilers(path, mode):
    expect_right_flow(check_flow(path, mode))


@pytest.mark.full
@few
def test_rules_derived_in_parts_are_the_compilers(path):
    least = LEAST_COVERAGE_WITH_COLD_PARTS if path == FEW["cc1"] else LEAST_FLOW_COVERAGE
    expect_right_flow(check_flow(path, "parts"), least)


@pytest.mark.full
def test_parts_with_frame_pointers_have_a_rule_at_nearly_every_call():
    """A stack of 50 frames needs them all."""
    tally = check_flow(*installed("node"), "parts")
    expect_right_flow(tally)
    assert tally.counts["calls_uncovered"] < 0.01 * tally.counts["calls_right"], str(tally)
    assert tally.counts["calls_wrong"] < 1e-5 * tally.counts["calls_right"], explain(tally)


@pytest.mark.parametrize("path", [LIBC, LIBCRYPTO], ids=["libc", "libcrypto"])
def test_instructions_are_objdumps(path):
    tally = check_lengths(path)
    assert not tally.counts["wrong"], explain(tally)
    assert tally.counts["unknown"] < 0.005 * tally.counts["equal"], str(tally)


@few
def test_names_are_llvms(path):
    tally = check_names(path, 5000)
    expect_right_names(tally)
    if path in (LIBC, AGENT):
        assert tally.counts["inlines_equal"] > 100, str(tally)


@pytest.fixture
def specimen(tmp_path):
    def build(definition="TRUTHFUL"):
        path = tmp_path / definition
        source = Path(__file__).with_name("specimen.S")
        flags = ["-shared", "-nostdlib", "-Wa,--noexecstack", f"-D{definition}"]
        subprocess.run(["gcc", *flags, source, "-o", path], check=True)
        return path

    return build


@pytest.mark.parametrize(
    "lie, fault",
    [
        ("HEIGHT=24", "wrong"),
        ("SAVED=%rbp", "wrong"),
        ("ADDEND=16", "wrong"),
        ("NO_SECOND_FDE", "leaks"),
    ],
)
def test_sweep_notices_another_rule(specimen, lie, fault):
    assert not check_rules(specimen()).counts[fault]
    assert check_rules(specimen(), reference=specimen(lie)).counts[fault]


@pytest.mark.parametrize("lie, fault", [("HEIGHT=24", "wrong_cfa"), ("SAVED=%rbp", "wrong_fp")])
def test_sweep_notices_another_derived_rule(specimen, lie, fault):
    assert not check_flow(specimen(), "symbols").counts[fault]
    assert check_flow(specimen(lie), "symbols").counts[fault]


@pytest.mark.parametrize("lie, fault", [("NAME=imposter", "wrong"), ("LINE=11", "wrong_source")])
def test_sweep_notices_another_name(specimen, lie, fault):
    assert not check_names(specimen(), 100).counts[fault]
    assert check_names(specimen(), 100, reference=specimen(lie)).counts[fault]


def sweep(title, check):
    total = Tally()
    for path in every_program():
        total.add(check(path))
    print(f"\n{title}: {total}")
    return total


@pytest.mark.full
def test_every_files_rules():
    expect_right_rules(sweep("rules", check_rules))


@pytest.mark.full
@flow_modes
def test_every_files_derived_rules(mode):
    expect_right_flow(sweep(f"derived rules, {mode}", lambda path: check_flow(path, mode)))


@pytest.mark.full
def test_every_files_names():
    expect_right_names(sweep("names", lambda path: check_names(path, 1000)))
