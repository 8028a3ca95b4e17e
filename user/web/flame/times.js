// When the samples were taken, and the counts of a part of that time. See profile/times.h.
import { sumOf } from "./numbers.js";
import { profile, showCounts } from "./profile.js";

/**
 * @typedef {object} Times
 * @property {number} stepMs The length of a slot.
 * @property {number} spanMs Of them all; the last may be up to half a slot shorter or longer.
 * @property {boolean} isWall
 * @property {{threshold: number, burst: number, burstPart: number, drift: number}} noise
 * @property {number[]} runs For each node that has samples: how many slots it has, and for each
 * of those the distance from the one before, and its samples.
 */

/** @typedef {{from: number, to: number}} Part A stretch of slots; `to` is not in it. */

/** @type {Times} With a step of 0 if the profile has none. */
export const times = JSON.parse(
	document.getElementById("times")?.textContent || '{"stepMs":0,"spanMs":0,"runs":[]}',
);
/** A sliver at the end belongs to the slot before it, or one sample in it would be a spike. */
export const NR_SLOTS = times.stepMs && Math.round(times.spanMs / times.stepMs);

const selfOfAllTime = profile.self;

/** @param {(node: number, slot: number, samples: number) => void} visit */
function forEachCount(visit) {
	const { runs } = times;

	for (let node = 0, at = 0; at < runs.length; node++) {
		if (!selfOfAllTime[node]) continue;
		for (let left = runs[at++], slot = 0; left--; at += 2)
			visit(node, Math.min((slot += runs[at]), NR_SLOTS - 1), runs[at + 1]);
	}
}

/** @param {(node: number) => boolean} isWanted Of a node of the profile. */
export function sumBySlot(isWanted) {
	const sums = new Float64Array(NR_SLOTS);

	forEachCount((node, slot, samples) => isWanted(node) && (sums[slot] += samples));
	return sums;
}

/**
 * When a slot begins, or the last one ends.
 * @param {number} slot
 */
export function msOfEdge(slot) {
	return slot < NR_SLOTS ? slot * times.stepMs : times.spanMs;
}

/**
 * The edge of a slot that is nearest to a time, as `agent report --from` has it.
 * @param {number} ms
 */
export function nearestEdge(ms) {
	return ms < times.spanMs ? Math.max(0, Math.round(ms / times.stepMs)) : NR_SLOTS;
}

/**
 * Null unless the text names a part that has a slot.
 * @param {string} text Seconds from the start, as in `2.5-4`.
 * @returns {Part|null}
 */
export function readPart(text) {
	const found = NR_SLOTS && /^([\d.]+)-([\d.]+)$/.exec(text);

	if (!found || found.slice(1).map(Number).some(Number.isNaN)) return null;
	const [from, to] = found.slice(1).map(seconds => nearestEdge(Number(seconds) * 1000));

	return from < to ? { from, to } : null;
}

/** @param {Part} part */
export function writePart({ from, to }) {
	return [from, to].map(slot => (slot * times.stepMs) / 1000).join("-");
}

/** @param {Part|null} part */
export function hasRest(part) {
	return part !== null && part.to - part.from < NR_SLOTS;
}

/**
 * The two sides are compared for each second, as `agent diff` compares two captures.
 * @param {number[]} self
 * @param {number} partMs
 */
function compareWithRest(self, partMs) {
	const selfBefore = selfOfAllTime.map((count, node) => count - self[node]);
	const [after, before] = [self, selfBefore].map(sumOf);
	const { threshold, burst, burstPart, drift } = times.noise;
	const noise = { threshold, burst: Math.min(burst, after * burstPart), drift, after, before };
	const baseOfTime = times.isWall ? "one thread" : "one CPU";
	const baseOfCounts = `the rate of the ${before ? "rest" : "part"}`;

	showCounts(
		{ self, selfBefore, scale: partMs / (times.spanMs - partMs) },
		{
			base: profile.sampleNs && (partMs * 1e6) / profile.sampleNs,
			baseLabel: profile.sampleNs ? baseOfTime : baseOfCounts,
			noise: after && before ? { ...noise, byShares: false } : undefined,
			sides: { before: "Rest", after: "Part" },
		},
	);
}

/**
 * Gives the profile the counts of the part that the state asks for.
 * @param {import("./state.js").State} state
 */
export function chooseTime(state) {
	const part = readPart(state.time);
	const self = part ? selfOfAllTime.map(() => 0) : selfOfAllTime;

	if (!NR_SLOTS) return;
	if (part)
		forEachCount((node, slot, samples) => {
			if (slot >= part.from && slot < part.to) self[node] += samples;
		});
	if (part && state.compare && hasRest(part))
		compareWithRest(self, msOfEdge(part.to) - msOfEdge(part.from));
	else showCounts({ self, selfBefore: undefined, scale: 1 }, undefined);
}
