// The states of threads in a wall-clock profile. A stack's last frame names its state.
import { names, profile } from "./profile.js";

/** theme.css has a colour for each, after `state-`. */
export const STATES = [
	{ id: "running", label: "Running" },
	{ id: "cpu", label: "Waiting for a CPU" },
	{ id: "throttled", label: "Throttled" },
	{ id: "lock", label: "Lock" },
	{ id: "disk", label: "Disk" },
	{ id: "network", label: "Network" },
	{ id: "child", label: "Child process" },
	{ id: "sleep", label: "Sleep" },
	{ id: "other", label: "Other wait" },
];

/** @type {Map<number, number>} For each frame that names a wait, its index in STATES. */
export const waits = new Map();

names.forEach((name, frame) => {
	if (name.startsWith("[waiting: ")) {
		const index = STATES.findIndex(({ id }) => name === `[waiting: ${id}]`);

		if (index > 0) waits.set(frame, index);
	}
});

export const isWall = waits.size > 0;

/** For each node of the profile, whether it belongs to threads that never ran. */
export const neverRan = new Uint8Array(isWall ? profile.frames.length : 0);
/** The frame that those threads' stacks begin with, or -1. */
export const NEVER_RAN = isWall ? names.indexOf("[never ran]") : -1;

for (let node = 1, from = Infinity; node < neverRan.length; node++) {
	if (profile.depths[node] <= from)
		from = profile.frames[node] === NEVER_RAN ? profile.depths[node] : Infinity;
	neverRan[node] = Number(from < Infinity);
}

/**
 * The samples in each state, of the threads that ran and of those that never did.
 * @param {number[]} counts For each node of the profile.
 */
export function splitByState(counts) {
	const [ran, idle] = [STATES.map(() => 0), STATES.map(() => 0)];

	counts.forEach((count, node) => {
		(neverRan[node] ? idle : ran)[waits.get(profile.frames[node]) || 0] += count;
	});
	return { ran, idle };
}
