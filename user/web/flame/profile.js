// The profile that the agent wrote into the page.
import { byId } from "./dom.js";
import { sumOf } from "./numbers.js";

/**
 * @typedef {object} Profile
 * @property {string} names Of the frames, sorted, with `;` between them.
 * @property {string} kinds A digit in base 36 for each frame: its index in KINDS.
 * @property {{id: string, label: string}[]} [languages] The kinds after those that all pages have.
 * @property {number[]} frames This and the next three describe the nodes, in preorder.
 * @property {number[]} depths
 * @property {number[]} self
 * @property {number[]} [selfBefore] Only in a difference.
 * @property {number} scale Makes the earlier counts comparable with the later.
 * @property {number} sampleNs The CPU or thread time of a sample, or 0 if that is unknown.
 * @property {number} sampleNsBefore
 */

/** @typedef {{names: string[], of: number[]}} Classes For each frame an index of a name, or -1. */

/**
 * @typedef {object} Noise See struct noise.
 * @property {number} threshold
 * @property {number} burst
 * @property {number} drift
 * @property {number} after
 * @property {number} before
 * @property {boolean} byShares
 */

/**
 * @typedef {object} Difference
 * @property {number} base What 100% is, in the later counts.
 * @property {string} baseLabel
 * @property {Noise} [noise]
 * @property {number[]} [changes] The frames that explain the changes that are beyond noise.
 * @property {boolean} [hasSmaller] Whether there are more, too small to list.
 * @property {string} [wholeDid] "grow" or "shrink"; "" if its change is within noise.
 * @property {{before: string, after: string}} [sides] Their names, if not Before and After.
 */

/**
 * @typedef {object} Details
 * @property {string} [unit] Where the counts are amounts, and not samples.
 * @property {Record<string, Classes>} [by] The frames by language, function, file and library.
 * @property {Difference} [difference]
 */

/** @type {Details} */
export const details = JSON.parse(document.getElementById("details")?.textContent || "{}");

/** @type {Profile} */
export const profile = JSON.parse(byId("profile").textContent || "");

/** In the order of enum flame_kind. An ending tells a frame from its namesakes of other kinds. */
export const KINDS = [
	{ id: "native", label: "Native", ending: "" },
	{ id: "inlined", label: "Inlined", ending: "_[i]" },
	{ id: "kernel", label: "Kernel", ending: "_[k]" },
	{ id: "jit", label: "JIT", ending: "_[j]" },
	{ id: "python", label: "Python", ending: "_[p]" },
	{ id: "group", label: "Cgroup or process", ending: "_[g]" },
	{ id: "unknown", label: "Unknown", ending: "_[u]" },
	...(profile.languages || []).map(language => ({ ...language, ending: "_[j]" })),
];

const GROUP_KIND = KINDS.findIndex(({ id }) => id === "group");

/** The frame of the box that holds everything. */
export const ALL = -1;

export const names = profile.names ? profile.names.split(";") : [];
export const NR_OWN_FRAMES = names.length;
/** @type {{model: number, ending: string}[]} The frames after those, which addFrame() made. */
const addedFrames = [];
/** This and `wholeProfile` change with showCounts(). */
export let isDifference = Boolean(profile.selfBefore);

/** @param {number} frame */
export function nameOf(frame) {
	return frame === ALL ? "all" : names[frame];
}

/**
 * Returns a new frame that has the kind of `model`.
 * @param {string} name
 * @param {number} model
 * @param {string} ending Of its key.
 */
export function addFrame(name, model, ending) {
	addedFrames.push({ model, ending });
	return names.push(name) - 1;
}

/** @param {number} frame */
export function kindOf(frame) {
	const own = frame < NR_OWN_FRAMES ? frame : addedFrames[frame - NR_OWN_FRAMES].model;

	return KINDS[frame === ALL ? GROUP_KIND : parseInt(profile.kinds[own], 36)];
}

/**
 * What stands for a frame in a URL. It holds for any profile that has the frame.
 * @param {number} frame
 */
export function keyOf(frame) {
	const { ending } = frame < NR_OWN_FRAMES ? kindOf(frame) : addedFrames[frame - NR_OWN_FRAMES];

	return nameOf(frame) + ending;
}

/** @param {string} key */
export function nameInKey(key) {
	return key.replace(/_\[.\]$/, "");
}

/**
 * The frame with this key, or ALL if there is none.
 * @param {string} key
 */
export function findFrame(key) {
	const name = nameInKey(key);

	for (let frame = names.indexOf(name); frame >= 0; frame = names.indexOf(name, frame + 1))
		if (keyOf(frame) === key) return frame;
	return ALL;
}

/**
 * @param {number} samples
 * @param {number} before
 */
export function changeOf(samples, before) {
	const change = samples - before * profile.scale;

	return Math.abs(change) < samples * 1e-9 ? 0 : change;
}

function findWhole() {
	const [after, before] = [profile.self, profile.selfBefore || []].map(sumOf);

	return details.difference?.base || before * profile.scale || after;
}

/** The samples that 100% stands for. */
export let wholeProfile = findWhole();

/** What the two sides of a difference are called. */
export function sideNames() {
	return details.difference?.sides || { before: "Before", after: "After" };
}

/**
 * Gives the nodes other counts, which come from the same capture.
 * @param {Pick<Profile, "self"|"selfBefore"|"scale">} counts
 * @param {Difference|undefined} difference
 */
export function showCounts(counts, difference) {
	Object.assign(profile, counts, { sampleNsBefore: profile.sampleNs });
	details.difference = difference;
	isDifference = Boolean(difference);
	wholeProfile = findWhole();
}
