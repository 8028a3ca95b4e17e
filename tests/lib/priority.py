"""For programs whose measure is spoilt by waiting for a CPU."""

# Where the kernel groups tasks by session, a nice value counts only inside its group.
AHEAD_OF_OTHERS = (
    "setsid",
    "sh",
    "-c",
    'echo -20 >/proc/self/autogroup; exec nice -n -20 "$@"',
    "sh",
)
