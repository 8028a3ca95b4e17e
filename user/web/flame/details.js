// What is said about a box: in the tooltip, and in one line for the keyboard and screen readers.
import { byId, element, showBeside } from "./dom.js";
import { formatChange, formatCount, formatShare, formatTime } from "./numbers.js";
import { fadesAsNoise, lookOf } from "./palette.js";
import {
	ALL, KINDS, changeOf, details, isDifference, kindOf, nameOf, profile, sideNames,
} from "./profile.js";
import { STATES, isWall } from "./waiting.js";

/** @typedef {import("./boxes.js").Box} Box */

/** @param {string} colour The name of one in the theme, or of a pattern in page.css. */
export function swatch(colour) {
	const made = element("i", `swatch ${colour}`);

	made.style.setProperty("--from", `var(--${colour}-a, var(--${colour}))`);
	made.style.setProperty("--to", `var(--${colour}-b, var(--${colour}))`);
	return made;
}

/**
 * @param {number} samples
 * @param {number} whole
 * @param {number} sampleNs
 */
function amounts(samples, whole, sampleNs) {
	const noun = details.unit || (samples === 1 ? "sample" : "samples");

	return [
		formatShare(samples, whole),
		`${formatCount(samples)} ${noun}`,
		sampleNs ? `${formatTime(samples * sampleNs)} ${isWall ? "thread time" : "CPU"}` : "",
	];
}

/**
 * Each is a heading and its figures.
 * @param {Box} box
 */
function figuresOf(box) {
	const { whole } = box.shape.stacks;

	if (!isDifference)
		return [
			["Total", ...amounts(box.samples, whole, profile.sampleNs)],
			["Self", ...amounts(box.selfSamples(), whole, profile.sampleNs)],
		];
	const change = changeOf(box.samples, box.before);
	const factor = box.samples / (box.before * profile.scale);
	const verdict = !box.samples ? "vanished" : !box.before ? "new" : `×${factor.toFixed(2)}`;
	const isInDoubt = change && fadesAsNoise(box, "real change");

	return [
		[sideNames().before, ...amounts(box.before, whole / profile.scale, profile.sampleNsBefore)],
		[sideNames().after, ...amounts(box.samples, whole, profile.sampleNs)],
		["Change", formatChange(change, whole), verdict, isInDoubt ? "within noise" : ""],
	];
}

/** @param {Box} box */
export function describeBox(box) {
	const figures = figuresOf(box).map(
		([heading, ...rest]) => `${heading} ${rest.filter(Boolean).join(", ")}`,
	);

	return [element("b", "", nameOf(box.frame)), element("span", "muted", figures.join(" · "))];
}

/** @param {Box} box */
function describeStates(box) {
	return box
		.byState()
		.map((samples, index) => ({ samples, ...STATES[index] }))
		.filter(({ samples }) => samples)
		.sort((a, b) => b.samples - a.samples)
		.map(({ samples, id, label }) => {
			const share = formatShare(samples, box.samples);

			return element("span", "", swatch(`state-${id}`), `${label} ${share}`);
		});
}

/**
 * @param {Box} box
 * @param {Box} zoomed
 * @param {MouseEvent} event
 */
export function showTooltip(box, zoomed, event) {
	const kind = kindOf(box.frame);
	const notes = element("p", "muted");
	const rows = figuresOf(box).map(cells =>
		element("tr", "", ...cells.map((cell, i) => element("td", i ? "" : "muted", cell, " "))),
	);

	if (box.frame !== ALL) notes.append(isDifference ? "" : swatch(kind.id), kind.label);
	if (zoomed.parent && box.depth > zoomed.depth && !isDifference)
		notes.append(` · ${formatShare(box.samples, zoomed.samples)} of the zoomed frame`);
	if (details.difference)
		notes.append(box.frame === ALL ? "" : " · ", `100% is ${details.difference.baseLabel}`);
	byId("tooltip").replaceChildren(
		element("b", "", nameOf(box.frame)),
		notes,
		element("table", "", ...rows),
		element("p", "states", ...(isWall ? describeStates(box) : [])),
	);
	showBeside(byId("tooltip"), event.clientX, event.clientY, 14);
}

export function hideTooltip() {
	byId("tooltip").hidden = true;
}

const kindsInUse = KINDS.filter((_, index) => profile.kinds.includes(index.toString(36)));

/**
 * States have their legend at the top of the page.
 * @param {import("./state.js").State} state
 */
export function legendItems(state) {
	const changes = (/** @type {string} */ same) =>
		["New", "Grew", same, "Shrank", "Vanished"].map(label => ({
			id: label === same ? "same" : label.toLowerCase(),
			label,
		}));
	const items = {
		kind: kindsInUse,
		state: [],
		change: changes("Same"),
		"real change": changes("Same, or within noise"),
	}[lookOf(state)];

	const base = details.difference ? [`100% is ${details.difference.baseLabel}`] : [];

	return [
		...base.map(words => element("b", "", words)),
		...items.map(({ id, label }) => element("span", "", swatch(id), label)),
	];
}
