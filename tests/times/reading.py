"""What `agent report` says of the times in a file."""

import json
from collections import Counter

from lib.reports import run


def stacks(*arguments):
    lines = run("report", *arguments, "--format", "folded").text.splitlines()
    return Counter({stack: int(n) for stack, n in (line.rsplit(" ", 1) for line in lines)})


def timeline(*arguments):
    return json.loads(run("report", *arguments, "--timeline", "--json").text)


def by_step(*arguments):
    steps = timeline(*arguments)["intervals"]
    return [sum(row["samples"] for row in step["cgroups"]) for step in steps]
