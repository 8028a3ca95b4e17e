// Where the boxes go.
import { profile } from "./profile.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {{box: Box, x: number, width: number}} Place Where in its row a box is drawn. */

/**
 * @typedef {object} Row
 * @property {Place[]} places From left to right.
 * @property {{x: number, width: number, hasMatch: boolean}[]} narrow Runs of boxes under a pixel.
 */

const LEAST_WIDTH = 1;

/**
 * A difference is by default as wide as both sides together, so that what vanished can be seen.
 * @param {Box} box
 * @param {string} widths
 */
export function weightOf({ samples, before }, widths) {
	if (!profile.selfBefore || widths === "after") return samples;
	return (widths === "before" ? 0 : samples) + before * profile.scale;
}

/**
 * @param {Row} row
 * @param {number} x
 * @param {number} width
 * @param {boolean} hasMatch
 */
function addNarrow({ narrow }, x, width, hasMatch) {
	const last = narrow[narrow.length - 1];

	if (last && last.hasMatch === hasMatch && x - last.x - last.width < 0.01)
		last.width = x + width - last.x;
	else narrow.push({ x, width, hasMatch });
}

/**
 * A row for each depth. The zoomed box and its ancestors take the whole width.
 * @param {Box} zoomed
 * @param {number} fullWidth
 * @param {string} widths
 * @param {import("./search.js").Search|null} search
 */
export function layOut(zoomed, fullWidth, widths, search) {
	/** @type {Row[]} */
	const rows = [];
	const perSample = fullWidth / weightOf(zoomed, widths);

	if (!weightOf(zoomed, widths)) return rows;
	for (let box = /** @type {Box|null} */ (zoomed); box; box = box.parent)
		rows.unshift({ places: [{ box, x: 0, width: fullWidth }], narrow: [] });
	for (;;) {
		/** @type {Row} */
		const row = { places: [], narrow: [] };

		for (const parent of rows[rows.length - 1].places) {
			let x = parent.x;

			for (const box of parent.box.children()) {
				const width = weightOf(box, widths) * perSample;

				if (width >= LEAST_WIDTH) row.places.push({ box, x, width });
				else if (width)
					addNarrow(row, x, width, search !== null && search.leadsToMatch(box));
				x += width;
			}
		}
		if (!row.places.length && !row.narrow.length) return rows;
		rows.push(row);
	}
}
