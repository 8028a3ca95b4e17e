"""Both shells' completions, in the shells themselves."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from containers.host import Pod, unique
from install import products
from lib.build import AGENT, ROOT

COMPLETION = ROOT / "packaging/completion"


def in_bash(lines, **options):
    script = [f". {COMPLETION}/agent.bash"]
    for line in lines:
        # bash breaks words at these too, and then hands over only what follows them.
        words = re.findall(r"[=:]|[^ =:]+", line) + ([""] if line.endswith(" ") else [])
        current = shlex.quote(words[-1].strip("=:"))
        script += [
            f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}",
            f"_agent agent {current}",
            """printf '%s\\n' "${COMPREPLY[@]}" | grep .; echo""",
        ]
    return subprocess.check_output(["bash", "-c", "\n".join(script)], **options)


def in_zsh(lines, **options):
    functions = options["cwd"].parent / "functions"
    functions.mkdir(exist_ok=True)
    shutil.copy(COMPLETION / "agent.zsh", functions / "_agent")
    driver = Path(__file__).with_name("complete.zsh")
    return subprocess.check_output(["zsh", "-f", driver, functions, *lines], **options)


@pytest.fixture(params=[in_bash, in_zsh])
def offers(request, tmp_path, host):
    """offers(LINES) returns a set for each. `agent` lists the made-up host's targets."""
    wrapper = tmp_path / "bin/agent"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n[ "$2" != targets ] || set -- "$@" --host-root {host.root}\nexec {AGENT} "$@"'
    )
    wrapper.chmod(0o755)
    (tmp_path / "here/profiles").mkdir(parents=True)
    (tmp_path / "here/prod.folded").touch()
    env = {"PATH": f"{wrapper.parent}:{os.environ['PATH']}", "TERM": "vt100", "LANG": "C.UTF-8"}

    def offers(*lines):
        text = request.param(lines, cwd=tmp_path / "here", env=env, text=True, timeout=60)
        groups = re.findall(r"((?:.+\n)*)\n", text)
        assert len(groups) == len(lines), text
        # bash repeats the finished part of a list, and zsh has a command called `-`.
        return [{w.split(",")[-1].rstrip("=") for w in g.splitlines()} - {"-"} for g in groups]

    return offers


def test_every_command_and_option_is_offered(offers):
    commands = products.commands()
    first, bare, *rest = offers("agent ", "agent -", *(f"agent {name} -" for name in commands))

    assert first == set(commands) and len(commands) >= 9
    assert bare == products.options("record") | {"--version"}
    assert dict(zip(commands, rest)) == {name: products.options(name) for name in commands}


def test_values_are_offered(offers):
    expected = {
        "agent --format ": {"folded", "pprof", "html", "svg", "speedscope", "text"},
        "agent query --since 03:10 --format=h": {"html"},
        "agent -d 5 --sampler ": {"auto", "bpf", "perf"},
        "agent --group-by cgroup,th": {"thread"},
        "agent report --only kernel,py": {"python"},
        "agent diff --by l": {"line", "library"},
        "agent query --sort t": {"total"},
        "agent top --sort ": {"self", "total"},
        "agent annotate main prod": {"prod.folded"},
        "agent help an": {"annotate"},
        "agent --limit ri": {"ring"},
        "agent stat -e cpu-clock,task-": {"task-clock"},
        "agent list ": {"events", "targets"},
        "agent report --tree pro": {"prod.folded", "profiles"},
        "agent -o prod": {"prod.folded"},
        "agent daemon --dir pro": {"profiles"},
        "agent -d ": set(),
        "agent -d 1 -- sha256s": {"sha256sum"},
        "agent stat sha256s": {"sha256sum"},
    }
    assert dict(zip(expected, offers(*expected))) == expected


def test_live_targets_are_offered_and_their_names_stay_text(offers, host, tmp_path):
    tag, pod = unique(""), Pod()
    docker = [host.container(tag + name) for name in ("web", "$(>expanded)")]
    for cgroup in (*docker, host.pod_container(pod, "app"), host.cgroup(f"{tag}db.service")):
        cgroup.spawn("sleep", "60")

    containers, pods, units = offers(
        f"agent --container {tag}", f"agent --pod {pod.namespace}", f"agent stat --unit {tag}"
    )
    assert containers - {f"{tag}$(>expanded)"} == {f"{tag}web"}
    assert (pods, units) == ({str(pod)}, {f"{tag}db.service"})
    assert not (tmp_path / "here/expanded").exists()
