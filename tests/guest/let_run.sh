#!/bin/busybox sh
# shellcheck shell=dash
#
# The command of a capture: lets the stopped workloads run, and stops them again. They wait so that
# they do not slow the agent's start. It goes by their own CPU time: a busy host leaves the guest an
# unknown share, and this script shares a cgroup with the agent's workers.

workloads=$(pidof app twin0 twin1)

# read_ticks PID: sets $ticks.
read_ticks() {
	read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ <"/proc/$1/stat"
	ticks=$((user + system))
}

# run_until PID:TICKS...
# shellcheck disable=SC2086
run_until() {
	local goal
	kill -CONT $workloads
	for goal; do
		while read_ticks "${goal%:*}" && [ "$ticks" -lt "${goal#*:}" ]; do
			sleep 0.05
		done
	done
	kill -STOP $workloads
}

# The await_idle of prelude.sh waits for the whole guest, but here systemd or Docker may be busy.
# One look can fall between two of the agent's processes, as work passes from one to the other.
# On a busy host, a daemon with short intervals may never rest for three looks.
MAX_LOOKS=200
await_idle_agent() {
	local calm=0 looks=0
	while [ "$calm" -lt 3 ] && [ "$looks" -lt "$MAX_LOOKS" ]; do
		sleep 0.1
		looks=$((looks + 1))
		calm=$((calm + 1))
		! grep -qs '(agent[^)]*) [RD]' /proc/[0-9]*/stat || calm=0
	done
}

# The first samples make the agent read the programs. Let it finish.
WARM_UP_TICKS=5
for pid in $workloads; do
	read_ticks "$pid"
	set -- "$@" "$pid:$((ticks + WARM_UP_TICKS))"
done
run_until "$@"
await_idle_agent

# Each then gets four times what it has had.
goals=
for goal; do
	read_ticks "${goal%:*}"
	goals="$goals ${goal%:*}:$((ticks + 4 * (ticks - ${goal#*:} + WARM_UP_TICKS)))"
done
# shellcheck disable=SC2086
run_until $goals
