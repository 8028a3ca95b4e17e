"""Python frames on the oldest kernel, and on arm64."""

import base64
import io
import zipfile
from pathlib import Path

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from lib import sysroot
from lib.build import agent_for

PROGRAM = """
import _thread, time
def burn():
    while True: pass
def in_thread(): burn()
_thread.start_new_thread(in_thread, ())
open("/tmp/begun", "w").close()
burn()
"""


def least_library(directory: Path) -> str:
    """All else that Python needs to start is built into it."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as library:
        for name in ("__init__", "aliases", "utf_8"):
            library.write(directory / f"encodings/{name}.py", f"encodings/{name}.py")
    return base64.b64encode(archive.getvalue()).decode()


@pytest.mark.parametrize("series, arch", [("5.10", "amd64"), ("6.12", "arm64")])
def test_both_threads_show_their_functions(series, arch):
    root = Path("/") if arch == sysroot.NATIVE else sysroot.fetch(arch)
    python = (root / "usr/bin/python3").resolve()
    script = f"""
        echo {least_library(root / "usr/lib" / python.name)} | base64 -d >/tmp/library.zip
        echo '{PROGRAM}' >/tmp/app.py
        export PYTHONHOME=/ PYTHONPATH=/tmp/library.zip PYTHONUTF8=1 STACKFOLD_BPF_LOG=1
        spawn python {python.name} -S /tmp/app.py
        await test -e /tmp/begun
        record --pid $! -F 199 -d 1.5
    """
    with machine.boot(kernels.fetch(series, arch), [agent_for(arch), python]) as guest:
        result = guest.run(script)
    profile = profile_of(result)
    # A program that is refused gives way to another in silence.
    assert "libbpf" not in result.stderr, result.stderr

    def chain(stack):
        return tuple(frame.split()[0] for frame in stack.user if frame.endswith(" (app.py)"))

    expected = {("<module>", "burn"), ("in_thread", "burn")}
    assert expected <= set(profile.counts(chain)), str(profile)
    assert profile.share(lambda stack: chain(stack) in expected and not stack.incomplete) >= 0.99
