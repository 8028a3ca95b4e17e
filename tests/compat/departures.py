"""Where today's output differs from the first release's on purpose, and why."""

import re

from compat import record

HEAP = "its bytes were divided by the period, and called samples"

# Only the status of these is compared.
EXEMPT = {
    **{
        f"agent report go-heap.pb.gz --format {format}": HEAP
        for format in ("text", "folded", "pprof", "html", "svg")
    },
    "agent diff a.folded b.folded --format svg": "a change had another basis than in the text",
}


class Recorder(record.Recorder):
    """A difference's table now hides noise, and its heading has the totals. The rest must hold."""

    def _command(self, call: str) -> list[str]:
        if call.startswith("diff ") and "--help" not in call:
            call += " --all"
        elif call.startswith("query ") and "--baseline" in call:
            call += " --all-changes"
        return super()._command(call)

    def _get(self, address: str, route: str, token: str = record.TOKEN) -> list[str]:
        return super()._get(address, route + "&all-changes=1" * ("baseline" in route), token)

    def _lines(self, tag: str, text: str, is_whole: bool = False) -> list[str]:
        text = text.replace("svg, speedscope or text", "svg or text")  # a list of formats may grow
        text = text.replace("queries (default 3m)", "queries (default 60s)")  # a week needs it
        return super()._lines(tag, re.sub(r"(?m)^In all\b.*\n", "", text), is_whole)
