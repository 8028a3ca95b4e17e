// Choosing a part of the strip, by pointer or by key.
import { hideTooltip } from "./details.js";
import { byId } from "./dom.js";
import { roundMs } from "./strip.js";
import { NR_SLOTS, msOfEdge, nearestEdge, readPart, times, writePart } from "./times.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./times.js").Part} Part */

/** How near an edge a press takes hold of it, and how far a click may slip, in pixels. */
const GRIP = 4;
/** An arrow key takes at most so many presses to cross the strip. */
const KEY_STRIDES = 100;

/** @param {View} view */
export function showAllTime(view) {
	view.change({ time: "", compare: false });
}

/**
 * The slot under the pointer, and the edge that is nearest to it.
 * @param {MouseEvent} event
 */
function timeUnder({ clientX }) {
	const { left, width } = byId("strip").getBoundingClientRect();
	const ms = (Math.max(clientX - left, 0) * times.spanMs) / width;

	return {
		slot: Math.min(Math.floor(ms / times.stepMs), NR_SLOTS - 1),
		edge: nearestEdge(ms),
		/** @type {(edge: number) => boolean} */
		isNear: edge => (Math.abs(msOfEdge(edge) - ms) * width) / times.spanMs <= GRIP,
	};
}

/**
 * If the pointer is at one edge of the part, the other edge, which a drag does not move.
 * @param {View} view
 * @param {MouseEvent} event
 */
function edgeOpposite(view, event) {
	const part = readPart(view.state.time);
	const { isNear } = timeUnder(event);

	if (part && isNear(part.to)) return part.from;
	return part && isNear(part.from) ? part.to : null;
}

/**
 * A click chooses one moment, or with a part already chosen, all time again.
 * @param {View} view
 */
function connectPointer(view) {
	const { strip } = view;
	const { area } = strip;
	/** @type {{anchor: number, x: number, part: Part|null}|null} */
	let drag = null;

	area.onpointerdown = event => {
		if (event.button) return;
		const anchor = edgeOpposite(view, event) ?? timeUnder(event).edge;

		drag = { anchor, x: event.clientX, part: null };
		area.setPointerCapture(event.pointerId);
		hideTooltip();
	};
	area.onpointermove = event => {
		const { slot, edge } = timeUnder(event);

		if (!drag) {
			area.style.cursor = edgeOpposite(view, event) === null ? "" : "ew-resize";
			strip.showBar(slot, event);
		} else if (edge !== drag.anchor && (drag.part || Math.abs(event.clientX - drag.x) > GRIP)) {
			drag.part = { from: Math.min(edge, drag.anchor), to: Math.max(edge, drag.anchor) };
			strip.mark(drag.part);
		}
	};
	area.onpointerup = event => {
		if (!drag) return;
		const part = drag.part || (!view.state.time && strip.momentAt(timeUnder(event).slot));
		const compare = view.state.compare || event.shiftKey;

		drag = null;
		if (part) view.change({ time: writePart(part), compare });
		else showAllTime(view);
	};
	area.onpointercancel = () => {
		drag = null;
		strip.mark(readPart(view.state.time));
	};
	area.onpointerleave = hideTooltip;
}

/**
 * The part after a key has been pressed in the strip, or null if the key means nothing there.
 * @param {Part|null} old
 * @param {string} key
 * @param {boolean} movesEnd
 */
function partAfterKey(old, key, movesEnd) {
	const stride = Math.ceil(roundMs(times.spanMs / KEY_STRIDES) / times.stepMs);
	const { from, to } = old || { from: 0, to: Math.min(5 * stride, NR_SLOTS) };
	/** @type {Record<string, number|undefined>} */
	const moves = {
		ArrowLeft: old ? -stride : 0,
		ArrowRight: old ? stride : 0,
		PageUp: from - to,
		PageDown: old ? to - from : 0,
		Home: -NR_SLOTS,
		End: NR_SLOTS,
	};
	const move = moves[key];

	if (move === undefined) return null;
	if (movesEnd) return { from, to: Math.min(Math.max(to + move, from + 1), NR_SLOTS) };
	const shift = Math.min(Math.max(move, -from), NR_SLOTS - to);

	return { from: from + shift, to: to + shift };
}

/**
 * Returns whether the key was the strip's.
 * @param {View} view
 * @param {string} key
 * @param {boolean} shiftKey
 */
export function pressInStrip(view, key, shiftKey) {
	const part = partAfterKey(readPart(view.state.time), key, shiftKey);

	if (part) view.change({ time: writePart(part) }, "sliding");
	else if (key === "Escape" && view.state.time) showAllTime(view);
	else return false;
	return true;
}

/** @param {View} view */
export function connectStrip(view) {
	if (!NR_SLOTS) return;
	for (const each of byId("help").querySelectorAll(".timed")) each.removeAttribute("hidden");
	byId("toggle-compare").onclick = () => view.change({ compare: !view.state.compare });
	byId("all-time").onclick = () => {
		showAllTime(view);
		byId("strip").focus();
	};
	connectPointer(view);
	new ResizeObserver(() => view.strip.draw()).observe(view.strip.area);
}
