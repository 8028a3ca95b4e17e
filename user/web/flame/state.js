// The whole view, as the URL's fragment holds it. Frames go by their keys, which have no `;`.

/**
 * @typedef {object} State
 * @property {string[]} zoom
 * @property {string[]} hide
 * @property {string[]} drop
 * @property {string} focus
 * @property {string} search
 * @property {string} sort A column of the table, perhaps after `+` or `-`.
 * @property {string} widths In a difference: "before", "after", or "" for both.
 * @property {string} time A part, in seconds from the start, as `2.5-4`; or "" for all.
 * @property {boolean} compare Shows that part as a difference from the rest.
 * @property {string} by What a frame stands for, or "" for what was recorded.
 * @property {string[]} only Languages. None stands for all.
 * @property {string[]} states Of threads. None stands for all.
 * @property {boolean} no-idle Leaves out the threads that never ran.
 * @property {boolean} kinds Colours a wall-clock profile by kind, and not by state.
 * @property {boolean} noise Gives changes that are within noise their full colour.
 * @property {boolean} invert
 * @property {boolean} icicle
 * @property {boolean} table
 */

/** @returns {State} */
export function readState() {
	const fields = new URLSearchParams(location.hash.slice(1));
	const text = (/** @type {string} */ name) => fields.get(name) || "";
	const list = (/** @type {string} */ name) => text(name).split(";").filter(Boolean);

	return {
		invert: fields.has("invert"),
		icicle: fields.has("icicle"),
		table: fields.has("table"),
		"no-idle": fields.has("no-idle"),
		kinds: fields.has("kinds"),
		noise: fields.has("noise"),
		time: text("time"),
		compare: fields.has("compare"),
		by: text("by"),
		only: list("only"),
		states: list("states"),
		sort: text("sort"),
		widths: text("widths"),
		search: text("search"),
		focus: text("focus"),
		hide: list("hide"),
		drop: list("drop"),
		zoom: list("zoom"),
	};
}

/**
 * @param {State} state
 * @param {boolean} isStep Whether the browser's Back should undo it.
 */
export function writeState(state, isStep) {
	const url = new URL(location.href);
	const fields = [];

	for (const [name, value] of Object.entries(state)) {
		const text = Array.isArray(value) ? value.join(";") : value;

		if (text === true) fields.push(name);
		else if (text) fields.push(`${name}=${encodeURIComponent(text).replace(/%3B/g, ";")}`);
	}
	// A browser scrolls to a fragment that is empty or an element's ID, and moves the focus there.
	url.hash = fields.join("&") || "all";
	if (isStep) location.assign(url.href);
	else location.replace(url.href);
}
