// The whole view, as the URL's fragment holds it.
import { END_OF_TIME } from "./time.js";

/** @typedef {import("./time.js").Span} Span */

/**
 * @typedef {object} State
 * @property {number} last Seconds up to the end of the history, which the chart follows...
 * @property {Span|null} chart ...unless it is fixed on these.
 * @property {boolean} isHeld The chart is fixed only for as long as there is a range.
 * @property {Span|null} range
 * @property {Span|null} baseline
 * @property {string[]} names None stands for all.
 * @property {boolean} isWall Of all threads, and not only of those on a CPU.
 * @property {string} event Or "" for the latest.
 * @property {string} focus A pattern that some frame of a stack must match, or "".
 * @property {string} flame The flame graph's own fragment.
 */

const DEFAULT_LAST_S = 3600;
const SPANS = /** @type {const} */ (["chart", "range", "baseline"]);

/** @param {string|null} text */
function parseSpan(text) {
	const [since, until] = (text || "").split("-").map(parseFloat);

	return since < until && until < END_OF_TIME ? { since, until } : null;
}

/** @returns {State} */
export function readState() {
	const fields = new URLSearchParams(location.hash.slice(1));
	const last = fields.get("last") === "all" ? Infinity : Number(fields.get("last"));
	const [chart, range, baseline] = SPANS.map(name => parseSpan(fields.get(name)));

	return {
		last: last >= 1 ? last : DEFAULT_LAST_S,
		chart,
		isHeld: fields.has("held"),
		range,
		baseline,
		names: [...new Set(fields.getAll("name"))],
		isWall: fields.has("wall"),
		event: fields.get("event") || "",
		focus: fields.get("focus") || "",
		flame: fields.get("flame") || "",
	};
}

/**
 * @param {State} state
 * @param {boolean} isStep Whether the browser's Back should undo it.
 */
export function writeState(state, isStep) {
	const fields = new URLSearchParams();
	const toMs = (/** @type {number} */ time) => Number(time.toFixed(3));

	if ((!state.chart || state.isHeld) && state.last !== DEFAULT_LAST_S)
		fields.set("last", state.last === Infinity ? "all" : String(state.last));
	for (const name of SPANS) {
		const span = state[name];

		if (span)
			fields.set(name, `${toMs(span.since)}-${toMs(span.until)}`);
	}
	for (const name of state.names)
		fields.append("name", name);
	if (state.isHeld)
		fields.set("held", "1");
	if (state.isWall)
		fields.set("wall", "1");
	if (state.event)
		fields.set("event", state.event);
	if (state.focus)
		fields.set("focus", state.focus);
	if (state.flame)
		fields.set("flame", state.flame);
	const fragment = `#${String(fields).replace(/%2F/g, "/")}`;

	if (fragment !== (location.hash || "#"))
		history[isStep ? "pushState" : "replaceState"](null, "", fragment);
}
