// What can be done with a frame, and the menu that offers it.
import { byId, copyText, element, showBeside } from "./dom.js";
import { keyOf, nameOf } from "./profile.js";

/** @typedef {import("./view.js").View} View */

/** @type {{key: string, label: string, run: (view: View, frame: number) => void}[]} */
export const ACTIONS = [
	{ key: "c", label: "Show its callers", run: (view, frame) => view.focusOn(frame, "callers") },
	{ key: "m", label: "Merge its callees", run: (view, frame) => view.focusOn(frame, "callees") },
	{ key: "s", label: "Search for it", run: (view, frame) => view.searchForFrame(frame) },
	{ key: "h", label: "Hide this frame", run: (view, frame) => leaveOut(view, "hide", frame) },
	{ key: "d", label: "Drop its stacks", run: (view, frame) => leaveOut(view, "drop", frame) },
	{ key: "y", label: "Copy its name", run: (_, frame) => copyText(nameOf(frame)) },
];

/**
 * @param {View} view
 * @param {"hide"|"drop"} how
 * @param {number} frame
 */
function leaveOut(view, how, frame) {
	const { state } = view;
	const key = keyOf(frame);

	view.reshape({ [how]: [...state[how], key], focus: state.focus === key ? "" : state.focus });
}

/**
 * @param {View} view
 * @param {number} frame
 * @param {MouseEvent} event
 */
export function openMenu(view, frame, event) {
	const items = ACTIONS.map(({ key, label, run }) => {
		const item = element("button", "", label, element("kbd", "", key));

		item.dataset.key = key;
		item.setAttribute("role", "menuitem");
		item.onclick = () => {
			closeMenu();
			run(view, frame);
		};
		return item;
	});

	event.preventDefault();
	byId("menu").replaceChildren(element("b", "", nameOf(frame)), ...items);
	showBeside(byId("menu"), event.clientX, event.clientY, 2);
	byId("menu").focus();
}

export function closeMenu() {
	if (byId("menu").contains(document.activeElement)) byId("graph").focus();
	byId("menu").hidden = true;
}
