// The keys. The help in page.html lists them.
import { ACTIONS, closeMenu } from "./actions.js";
import { byId } from "./dom.js";
import { ALL } from "./profile.js";
import { pressInStrip, showAllTime } from "./strip_input.js";
import { frameOfRow } from "./table.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./layout.js").Place} Place */

/** @type {(a: Place, b: Place) => number} */
const widestFirst = (a, b) => b.width - a.width;

/**
 * The first press selects the zoomed box. Away from the root, the widest child is next.
 * @param {View} view
 * @param {string} key
 */
function moveSelection(view, key) {
	const { rows, selected, isIcicle } = view.graph;

	if (!selected) return view.select(rows.length ? view.zoomed : null);
	if (key === (isIcicle ? "ArrowUp" : "ArrowDown"))
		return view.select(selected.parent || selected);
	const { places } = rows[selected.depth];
	const above = rows[selected.depth + 1] || { places: [] };
	const index = places.findIndex(({ box }) => box === selected);
	const next =
		key === "ArrowLeft"
			? places[index - 1]
			: key === "ArrowRight"
				? places[index + 1]
				: above.places.filter(({ box }) => box.parent === selected).sort(widestFirst)[0];

	view.select(next ? next.box : selected);
}

/**
 * Undoes one thing at each press.
 * @param {View} view
 */
function stepBack(view) {
	if (byId("only").hasAttribute("open")) byId("only").removeAttribute("open");
	else if (view.state.search) view.change({ search: "" });
	else if (view.zoomed.parent) view.zoomTo(view.root);
	else if (view.state.focus) view.unfocus();
	else if (view.state.time) showAllTime(view);
	else view.select(null);
}

/** @type {Record<string, (view: View, key: string) => void>} */
const KEYS = {
	ArrowUp: moveSelection,
	ArrowDown: moveSelection,
	ArrowLeft: moveSelection,
	ArrowRight: moveSelection,
	Enter: view => view.zoomTo(view.graph.selected || view.zoomed),
	Backspace: view => view.zoomTo(view.zoomed.parent || view.root),
	Escape: stepBack,
	0: view => view.zoomTo(view.root),
	n: view => view.visitMatch(1),
	N: view => view.visitMatch(-1),
	i: () => byId("toggle-invert").click(),
	f: () => byId("toggle-icicle").click(),
	t: () => byId("toggle-table").click(),
	w: () => byId("strip").focus(),
	r: view => view.state.time && byId("toggle-compare").click(),
	"?": () => byId("ask").click(),
	"/": () => /** @type {HTMLInputElement} */ (byId("search")).select(),
};

/** @param {string} key */
function pressInMenu(key) {
	const items = [...byId("menu").querySelectorAll("button")];
	const index = items.findIndex(item => item === document.activeElement);
	const chosen = key === "Enter" ? items[index] : items.find(item => item.dataset.key === key);

	if (chosen) chosen.click();
	else if (key === "ArrowDown" || key === "ArrowUp")
		items[
			(key === "ArrowDown" ? index + 1 : Math.max(index, 0) - 1 + items.length) % items.length
		].focus();
	else closeMenu();
}

/**
 * The frame that the user indicated last. Each way of choosing one by key forgets the pointer's,
 * and takes the focus.
 * @param {View} view
 */
function indicatedFrame({ graph: { pointedFrame, selected } }) {
	if (pointedFrame !== null) return pointedFrame;
	const row = frameOfRow(document.activeElement);

	return row !== ALL || !selected ? row : selected.frame;
}

/**
 * @param {Element} button Of a row in the table.
 * @param {string} key
 */
function moveInTable(button, key) {
	const buttons = [...byId("functions").querySelectorAll("button")];
	const index = buttons.findIndex(each => each === button);

	buttons[index + (key === "ArrowDown" ? 1 : -1)]?.focus();
}

/**
 * Returns whether the key was ours.
 * @param {View} view
 * @param {KeyboardEvent} event
 */
function press(view, { key, target, ctrlKey, metaKey, altKey, shiftKey }) {
	const frame = indicatedFrame(view);
	const action = ACTIONS.find(each => each.key === key);

	if (ctrlKey || metaKey || altKey) {
		// The browser's own search cannot read a canvas.
		if (key !== "f" || altKey) return false;
		KEYS["/"](view, key);
	} else if (!byId("menu").hidden) {
		pressInMenu(key);
	} else if (target === byId("search")) {
		if (key !== "Enter" && key !== "Escape") return false;
		byId("graph").focus();
		if (key === "Enter") view.visitMatch(shiftKey ? -1 : 1);
		else view.change({ search: "" });
	} else if (
		byId("help").hasAttribute("open") ||
		target instanceof HTMLSelectElement ||
		(key === "Enter" && /** @type {Element} */ (target).matches("a, button, summary"))
	) {
		return false;
	} else if (target === byId("strip") && pressInStrip(view, key, shiftKey)) {
		return true;
	} else if (action && frame !== ALL) {
		action.run(view, frame);
	} else if (frameOfRow(target) !== ALL && (key === "ArrowDown" || key === "ArrowUp")) {
		moveInTable(/** @type {Element} */ (target), key);
	} else if (key in KEYS) {
		if (key.startsWith("Arrow") || key.toLowerCase() === "n") {
			view.graph.point(null);
			byId("graph").focus();
		}
		KEYS[key](view, key);
	} else {
		return false;
	}
	return true;
}

/** @param {View} view */
export function listenToKeys(view) {
	addEventListener("keydown", event => press(view, event) && event.preventDefault());
}
