// Frames that stand for several of the profile's: its functions, files or libraries.
import { NR_OWN_FRAMES, addFrame, details, kindOf } from "./profile.js";
import { NEVER_RAN, waits } from "./waiting.js";

/** The endings of their keys. */
const GROUPINGS = { function: "_[F]", file: "_[S]", library: "_[L]" };

/** @type {Map<string, Int32Array>} */
const groupings = new Map();

/**
 * Whether a frame stands for no code, so that it stays under every choice.
 * @param {import("./profile.js").Classes} classes
 * @param {number} frame
 */
function isMarker({ of }, frame) {
	return of[frame] < 0 || frame === NEVER_RAN || waits.has(frame);
}

/** What a frame can be in this profile. The first is what it was recorded as. */
export function listGroupings() {
	const by = details.by || {};
	const coarser = Object.keys(GROUPINGS).filter(
		name => by[name] && (name === "function" || by[name].names.length > 1),
	);

	return [by.function ? "line" : "function", ...coarser];
}

/**
 * For each of the profile's frames, the one that stands for it. Null if that is itself.
 * @param {string} by
 */
export function groupFrames(by) {
	const classes = details.by?.[by];

	if (!classes || listGroupings().indexOf(by) < 1) return null;
	const known = groupings.get(by);

	if (known) return known;
	const { names, of } = classes;
	/** For each class, the frame that gives it its colour. */
	const models = new Int32Array(names.length).fill(-1);
	const frames = new Int32Array(names.length);

	for (let frame = 0; frame < NR_OWN_FRAMES; frame++) {
		if (isMarker(classes, frame)) continue;
		if (models[of[frame]] < 0 || kindOf(frame).id !== "inlined") models[of[frame]] = frame;
	}
	for (const index of [...names.keys()].sort((a, b) => (names[a] < names[b] ? -1 : 1)))
		if (models[index] >= 0)
			frames[index] = addFrame(
				names[index],
				models[index],
				GROUPINGS[/** @type {keyof GROUPINGS} */ (by)],
			);
	const grouped = Int32Array.from(of, (index, frame) =>
		isMarker(classes, frame) ? frame : frames[index],
	);

	groupings.set(by, grouped);
	return grouped;
}

/** The words of `--only` for the languages that this profile has. */
export function listLanguages() {
	const classes = details.by?.language;

	if (!classes) return [];
	const isUsed = classes.names.map(() => false);

	classes.of.forEach((index, frame) => isMarker(classes, frame) || (isUsed[index] = true));
	return classes.names.filter((_, index) => isUsed[index]);
}

const MARKER = 0;
export const WANTED = 1;
export const UNWANTED = 2;

/**
 * For each of the profile's frames, MARKER, WANTED or UNWANTED. Null if all are wanted.
 * @param {string[]} only
 */
export function judgeLanguages(only) {
	const classes = details.by?.language;

	if (!classes || !only.length) return null;
	const verdicts = classes.names.map(name => (only.includes(name) ? WANTED : UNWANTED));

	return Uint8Array.from(classes.of, (index, frame) =>
		isMarker(classes, frame) ? MARKER : verdicts[index],
	);
}
