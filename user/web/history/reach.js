// Warns when the daemon's room on disk will not hold as long a history as it is to keep.
import { byId } from "../flame/dom.js";

/** @typedef {{retain_s: number, capacity_s: number|null, falls_short: boolean}} Reach */

/** @type {[number, string][]} */
const UNITS = [[86400, "days"], [3600, "hours"], [60, "minutes"]];

/** @param {number} seconds */
function formatLength(seconds) {
	const [size, name] = UNITS.find(([each]) => seconds >= 2 * each) || [1, "s"];

	return `${Number((seconds / size).toFixed(1))} ${name}`;
}

/**
 * Only a daemon knows its limits. If it does not answer, the chart says so.
 * @param {boolean} isWall
 */
export async function showReach(isWall) {
	/** @type {{cpu?: Reach, wall?: Reach}} */
	const all = await fetch("api/reach").then(reply => reply.json()).catch(() => ({}));
	const reach = isWall ? all.wall : all.cpu;

	byId("reach").hidden = !reach?.falls_short;
	byId("reach").textContent = !reach?.falls_short ? "" :
		`The daemon's --max-disk will hold about ${formatLength(reach.capacity_s || 0)}, not the ` +
		`${formatLength(reach.retain_s)} of --retain. Raise the first, or lower the second.`;
}
