# shellcheck shell=dash
#
# Functions for every script that a guest runs.

# spawn CGROUP COMMAND...: starts a busy command in that cgroup, made if need be, and waits until
# it is past its start-up. Its PID is $!.
spawn() {
	local cgroup="/sys/fs/cgroup/$1" ticks=0
	shift
	mkdir -p "$cgroup"
	(echo 0 >"$cgroup/cgroup.procs" && exec "$@") &
	while [ "$ticks" -lt 20 ]; do
		sleep 0.1
		ticks=$(awk '{ print $14 + $15 }' "/proc/$!/stat")
	done
}

# await COMMAND...: repeats the command until it succeeds.
await() {
	until "$@"; do
		sleep 0.1
	done
}

# await_idle: waits until nothing else wants a CPU, as when the agent has read its files. It looks
# twice, in case the first look falls between two of them.
await_idle() {
	await runs_alone
	await runs_alone
}

runs_alone() {
	sleep 0.3
	[ "$(awk -F '[ /]' '{ print $4 }' /proc/loadavg)" = 1 ]
}

# override FILE VALUE: changes a setting in /proc or /sys until the script ends.
override() {
	echo "echo '$(cat "$1")' >$1" >>/tmp/undo
	echo "$2" >"$1"
}

# record ARGUMENT...: a capture into the files that capture.py reads.
record() {
	agent -o out.folded --stats stats.json ${SAMPLER:+--sampler "$SAMPLER"} "$@"
}

# record_when_ready CGROUP SECONDS ARGUMENT...: a capture during which that cgroup runs for so long,
# once the agent has read its files. In an emulator, that may outlast the agent's own wait for them.
record_when_ready() {
	local freeze="/sys/fs/cgroup/$1/cgroup.freeze" seconds="$2"
	shift 2
	echo 1 >"$freeze"
	mkfifo begun ended
	(cat begun && await_idle && echo 0 >"$freeze" && sleep "$seconds" && : >ended) &
	record "$@" -- sh -c ': >begun; cat ended'
}
