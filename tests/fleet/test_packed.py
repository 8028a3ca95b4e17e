"""What was packed before it could be pushed is pushed from its pack."""

import shutil

from fleet.written import write_interval
from history import packed
from history.packing import BLOCK_BYTES, pack


def test_packed_intervals_are_pushed_as_loose_ones_are(
    daemon, pusher, cgroup, history, receiver, tmp_path
):
    for number in range(1, 41):
        stacks = {"p;main;work": number, f"p;main;step{number % 3}": 2}
        files = f"file\t/app{number}\t00\nfile\t/lib\t11\nframe_files\t1,2,1\n"
        write_interval(history, number, {"db": stacks, "web": stacks}, more_index=files)
    loose = shutil.copytree(history, tmp_path / "loose")

    def push():
        first, running = len(receiver.stored), pusher(receiver.url, "--interval", "30m")
        running.wait_until_pushed()
        pushed = [(each.labels, each.pprof) for each in receiver.stored[first:]]
        running.stop()
        return sorted(pushed, key=lambda each: (each[1].time_ns, sorted(each[0].items())))

    pack(daemon, cgroup.path, 28 * BLOCK_BYTES)
    assert len(packed.read_all(history)) >= 12
    from_packs = push()
    shutil.rmtree(history)
    loose.rename(history)
    assert from_packs == push() and len(from_packs) == 80
    assert from_packs[1][1].mappings["main"] == {("/app1", "00")}
