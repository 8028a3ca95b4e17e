// The table of functions, by self and total time.
import { swatch } from "./details.js";
import { byId, cutName, element, keepingFocus } from "./dom.js";
import { listGroupings } from "./grouping.js";
import { ownerParts, shortStarts } from "./labels.js";
import { isNoise } from "./noise.js";
import { formatChange, formatCount, formatShare, formatTime } from "./numbers.js";
import { lookOf } from "./palette.js";
import {
	ALL, changeOf, details, isDifference, kindOf, nameOf, names, profile, sideNames,
} from "./profile.js";
import { isWall } from "./waiting.js";

/**
 * @typedef {object} Order
 * @property {string} sign Before the column's ID, in the state's `sort`.
 * @property {"descending"|"ascending"|"other"} direction
 * @property {(frame: number) => number} rank The greatest comes first.
 */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {Order[]} orders Which its heading goes through.
 * @property {(frame: number) => HTMLElement} cell
 */

const MOST_ROWS = 200;

/**
 * @param {string} sign Of the descending one.
 * @param {(frame: number) => number} value
 * @returns {Order[]}
 */
function bothWays(sign, value) {
	return [
		{ sign, direction: "descending", rank: value },
		{ sign: "-", direction: "ascending", rank: frame => -value(frame) },
	];
}

/** @type {Order[]} Frames are numbered in the order of their names. */
const BY_NAME = [
	{ sign: "", direction: "ascending", rank: frame => -frame },
	{ sign: "-", direction: "descending", rank: frame => frame },
];

/**
 * @param {string} title
 * @param {Float64Array} counts
 * @param {number} whole
 * @param {number} sampleNs
 * @returns {Column}
 */
function shareColumn(title, counts, whole, sampleNs) {
	const cell = (/** @type {number} */ frame) => {
		const amount = sampleNs ? formatTime(counts[frame] * sampleNs) : formatCount(counts[frame]);
		const made = element(
			"td",
			"share",
			isDifference ? "" : element("span", "muted", amount),
			" ",
			element("span", "percent", formatShare(counts[frame], whole)),
		);

		made.style.setProperty("--share", `${whole ? (100 * counts[frame]) / whole : 0}%`);
		made.title = `${formatCount(counts[frame])} ${details.unit || "samples"}`;
		return made;
	};

	return { id: title.toLowerCase(), title, orders: bothWays("", frame => counts[frame]), cell };
}

/**
 * Ranks first by the size of a change, with those beyond noise ahead; then by what grew most; and
 * then by what shrank most.
 * @param {string} id
 * @param {Float64Array} after
 * @param {Float64Array} before
 * @param {number} whole
 * @param {boolean} fadesNoise
 * @returns {Column}
 */
function changeColumn(id, after, before, whole, fadesNoise) {
	/** @type {(frame: number) => number} */
	const change = frame => changeOf(after[frame], before[frame]);
	/** @type {(frame: number) => boolean} */
	const fades = frame => fadesNoise && isNoise(after[frame], before[frame]);
	/** @type {(frame: number) => number} */
	const size = frame => Math.abs(change(frame));
	/** @type {(frame: number) => number} */
	const rank = frame => (fades(frame) ? -1 / (1 + size(frame)) : size(frame));
	const cell = (/** @type {number} */ frame) => {
		const tone = ["less", "muted", "more"][Math.sign(change(frame)) + 1];
		const made = element("td", tone, formatChange(change(frame), whole));

		if (fades(frame)) Object.assign(made, { className: "noise", title: "Within noise" });
		return made;
	};

	return {
		id,
		title: `Δ ${id}`,
		orders: [{ sign: "", direction: "other", rank }, ...bothWays("+", change)],
		cell,
	};
}

/**
 * @param {number} frame
 * @param {string} remark
 */
function nameCell(frame, remark) {
	const name = nameOf(frame);
	const start = shortStarts(name).pop() || 0;
	const [qualifier, stem, end = ""] =
		kindOf(frame).id === "group" ? ownerParts(name) : [name.slice(0, start), name.slice(start)];
	const button = element("button", "", swatch(kindOf(frame).id), cutName(qualifier, stem, end));
	const cell = element("td", "name", button);

	if (remark) button.append(element("em", `remark ${remark}`, remark));
	button.dataset.id = String(frame);
	cell.title = name;
	return cell;
}

/**
 * The frame of the row that holds an element, or ALL.
 * @param {EventTarget|null} target
 */
export function frameOfRow(target) {
	const row = target instanceof Element && target.closest("#functions tr");

	return row ? Number(row.getAttribute("data-frame")) : ALL;
}

/**
 * The first MOST_ROWS, without sorting all.
 * @param {number[]} frames
 * @param {(frame: number) => number} rank
 */
function topFrames(frames, rank) {
	const trim = (/** @type {number[]} */ some) =>
		some.sort((a, b) => rank(b) - rank(a) || a - b).slice(0, MOST_ROWS);
	/** @type {number[]} */
	let top = [];
	let least = -Infinity;

	for (const frame of frames) {
		if (rank(frame) > least && top.push(frame) === 4 * MOST_ROWS) {
			top = trim(top);
			least = rank(top[MOST_ROWS - 1]);
		}
	}
	return trim(top);
}

/**
 * @param {Column} column
 * @param {Order} order That of the table.
 */
function heading({ id, title, orders }, order) {
	const button = element("button", "", title);
	const cell = element("th", id === "name" ? "name" : "", button);

	button.dataset.sort = orders[(orders.indexOf(order) + 1) % orders.length].sign + id;
	if (orders.includes(order)) cell.setAttribute("aria-sort", order.direction);
	return cell;
}

/**
 * A zoom narrows it to the stacks in view, and a search to the frames that match.
 * @param {import("./boxes.js").Box} zoomed
 * @param {Uint8Array|null} matches
 * @param {import("./state.js").State} state
 */
export function showTable(zoomed, matches, state) {
	const { stacks } = zoomed.shape;
	const { whole } = stacks;
	const { sort } = state;
	const fadesNoise = lookOf(state) === "real change";
	const by = listGroupings().includes(state.by) ? state.by : listGroupings()[0];
	const chosen = zoomed.parent
		? zoomed.chosenStacks()
		: new Uint8Array(stacks.self.length).fill(1);
	const now = stacks.sumByFrame(stacks.self, chosen);
	const before = isDifference ? stacks.sumByFrame(stacks.selfBefore, chosen) : now;
	/** @type {Column[]} */
	const columns = isDifference
		? [
				changeColumn("self", now.self, before.self, whole, fadesNoise),
				changeColumn("total", now.total, before.total, whole, fadesNoise),
				shareColumn(sideNames().before, before.total, whole / profile.scale, 0),
				shareColumn(sideNames().after, now.total, whole, 0),
			]
		: [
				shareColumn("Self", now.self, whole, profile.sampleNs),
				shareColumn("Total", now.total, whole, profile.sampleNs),
			];
	const frames = [];
	const remarkOn = (/** @type {number} */ frame) =>
		!before.total[frame] ? "new" : !now.total[frame] ? "vanished" : "";

	columns.unshift({
		id: "name",
		title: by[0].toUpperCase() + by.slice(1),
		orders: BY_NAME,
		cell: frame => nameCell(frame, remarkOn(frame)),
	});
	for (let frame = 0; frame < names.length; frame++)
		if ((now.total[frame] || before.total[frame]) && (!matches || matches[frame]))
			frames.push(frame);

	const order =
		columns.flatMap(({ id, orders }) => orders.filter(({ sign }) => sign + id === sort))[0] ||
		columns[1].orders[0];
	const rows = topFrames(frames, order.rank).map(frame => {
		const row = element("tr", "", ...columns.map(column => column.cell(frame)));

		row.dataset.frame = String(frame);
		return row;
	});

	keepingFocus(byId("side"), () => {
		byId("columns").replaceChildren(...columns.map(column => heading(column, order)));
		byId("functions").replaceChildren(...rows);
	});
	byId("listed").textContent =
		`${rows.length} of ${formatCount(frames.length)} ${by.replace(/y$/, "ie")}s` +
		(zoomed.parent ? " in the zoomed stacks" : "") +
		(isWall ? ". A wait is self time of the function that entered the kernel." : "");
}
