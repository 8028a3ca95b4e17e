"""Short runs of a script in containers, under the daemon."""

from history.commands import query
from lib.profile import parse
from python.test_python import begin

HIDE = 'mount -t tmpfs tmp /mnt && cp "$0" /mnt && exec "$@"'


def check_short_runs(daemon, history, cgroup, known, function, interpreter, library):
    """Each has a PID namespace of its own, and a script that no other process can see.

    A first run makes the interpreter known. The later ones must show `function`, which the script
    spends its time in, though they have gone.
    """
    run = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", HIDE, known.program)
    run += (*interpreter, f"/mnt/{known.program.name}", library)
    first = cgroup.child("first")
    begin(first, *run)
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 499, "--max-memory", "1G")
    running.wait_for_sampling()
    first.kill()
    later = cgroup.child("later")
    for _ in range(2):
        later.run(*run, 0.3)
    running.stop()

    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup.endswith("later"))
    at_work = profile.where(lambda stack: function in known.chain(stack))
    assert at_work.total >= 0.4 * profile.total > 0, str(profile)
    known.check(at_work)
