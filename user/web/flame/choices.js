// The controls that only some profiles have: what a frame is, languages, states, and noise.
import { swatch } from "./details.js";
import { byId, element, showPressed } from "./dom.js";
import { listGroupings, listLanguages } from "./grouping.js";
import { fitName } from "./labels.js";
import { noiseInUse } from "./noise.js";
import { formatShare, formatTime, sumOf } from "./numbers.js";
import {
	NR_OWN_FRAMES, details, findFrame, isDifference, nameOf, profile, sideNames,
} from "./profile.js";
import { STATES, isWall, splitByState } from "./waiting.js";

/** @typedef {import("./view.js").View} View */

const MOST_FINDINGS = 5;
const FINDING_LETTERS = 36;

/** @type {(list: string[], word: string) => string[]} */
const toggled = (list, word) =>
	list.includes(word) ? list.filter(other => other !== word) : [...list, word];

/** @param {View} view */
function connectGrouping(view) {
	const select = /** @type {HTMLSelectElement} */ (byId("by"));
	const isOwn = (/** @type {string} */ key) => findFrame(key) < NR_OWN_FRAMES;

	select.append(...listGroupings().map((name, i) => new Option(`By ${name}`, i ? name : "")));
	select.hidden = select.length < 2;
	select.onchange = () =>
		view.change({
			by: select.value,
			zoom: [],
			focus: "",
			hide: view.state.hide.filter(isOwn),
			drop: view.state.drop.filter(isOwn),
		});
}

/** @param {View} view */
function connectLanguages(view) {
	const menu = /** @type {HTMLDetailsElement} */ (byId("only"));
	const labels = listLanguages().map(name => {
		const box = Object.assign(document.createElement("input"), { type: "checkbox", name });

		box.onchange = () => view.reshape({ only: toggled(view.state.only, name) });
		return element("label", "", box, name);
	});

	byId("languages").append(...labels);
	menu.hidden = labels.length < 2;
	addEventListener("mousedown", ({ target }) => {
		if (!menu.contains(/** @type {Node} */ (target))) menu.open = false;
	});
}

/**
 * The split is that of the threads that ran, if any did, so that idle pools do not bury it.
 * @param {View} view
 */
function showStates(view) {
	const leading = (/** @type {{ran: number[], idle: number[]}} */ { ran, idle }) =>
		sumOf(ran) ? ran : idle;
	const split = splitByState(profile.self);
	const now = leading(split);
	const before = profile.selfBefore && leading(splitByState(profile.selfBefore));
	const idle = sumOf(split.idle);

	for (const old of byId("states").querySelectorAll("[data-state]")) old.remove();
	for (const index of [...STATES.keys()].sort((a, b) => now[b] - now[a])) {
		const { id, label } = STATES[index];
		const shares = (before ? [before, now] : [now]).map(each =>
			formatShare(each[index], sumOf(each)),
		);
		const figure = element("b", "", shares.join(" → "));
		const button = element("button", "", swatch(`state-${id}`), label, " ", figure);
		const piece = swatch(`state-${id}`);

		if (!now[index] && !split.idle[index] && !before?.[index]) continue;
		button.dataset.state = piece.dataset.state = id;
		button.title = piece.title = `${label}: click to see only this; Shift-click for several`;
		button.onclick = piece.onclick = ({ shiftKey }) => {
			const { states } = view.state;

			view.change({
				states: toggled(shiftKey ? states : states.filter(each => each === id), id),
			});
		};
		piece.style.flexGrow = String((1000 * now[index]) / sumOf(now));
		byId("split").append(piece);
		byId("toggle-idle").before(button);
	}
	byId("states").hidden = false;
	byId("states-of").textContent = !idle
		? "Thread time"
		: now === split.idle
			? "No thread ran"
			: "Threads that ran";
	byId("toggle-idle").hidden = !idle || now === split.idle;
	byId("toggle-idle").replaceChildren(
		"Include never ran: ",
		element("b", "", formatShare(idle, idle + sumOf(split.ran))),
		profile.sampleNs ? ` (${formatTime(idle * profile.sampleNs)})` : "",
	);
	byId("toggle-idle").onclick = () => view.change({ "no-idle": !view.state["no-idle"] });
	byId("toggle-kinds").hidden = isDifference;
	byId("toggle-kinds").onclick = () => view.change({ kinds: !view.state.kinds });
}

function describeNoFindings() {
	const { hasSmaller, wholeDid } = details.difference || {};

	if (hasSmaller) return "Only small changes are beyond noise";
	return wholeDid
		? `The whole did ${wholeDid}, but no function stands out`
		: "No change is beyond noise";
}

/**
 * The frames that `agent diff` leads with, each of which a click finds in the graph.
 * @param {View} view
 */
function connectFindings(view) {
	const changes = details.difference?.changes || [];
	const buttons = changes.slice(0, MOST_FINDINGS).map(frame => {
		const label = fitName(nameOf(frame), FINDING_LETTERS, text => text.length);
		const button = element("button", "", label);

		button.title = nameOf(frame);
		button.onclick = () => {
			view.searchForFrame(frame);
			view.visitMatch(1);
		};
		return button;
	});
	const more = changes.length - buttons.length;

	byId("findings").hidden = false;
	byId("findings").append(
		element("span", "muted", buttons.length ? "Beyond noise" : describeNoFindings()),
		...buttons,
		element("span", "muted", more ? `and ${more} more` : ""),
	);
}

/**
 * Those controls that depend on the counts, which change with the part of time.
 * @param {View} view
 */
export function followCounts(view) {
	const widths = /** @type {HTMLSelectElement} */ (byId("widths"));

	widths.hidden = !isDifference;
	widths.options[1].text = `Widths: ${sideNames().before.toLowerCase()}`;
	widths.options[2].text = `Widths: ${sideNames().after.toLowerCase()}`;
	document.body.classList.toggle("difference", isDifference);
	byId("toggle-noise").hidden = !noiseInUse();
	if (isWall) showStates(view);
}

/** @param {View} view */
export function connectChoices(view) {
	connectGrouping(view);
	connectLanguages(view);
	followCounts(view);
	if (details.difference?.changes) connectFindings(view);
	byId("toggle-noise").onclick = () => view.change({ noise: !view.state.noise });
}

/** @param {import("./state.js").State} state */
export function showChoices(state) {
	const { by, only, states } = state;

	/** @type {HTMLSelectElement} */ (byId("by")).value = listGroupings().indexOf(by) > 0 ? by : "";
	byId("only-summary").textContent = only.length ? `Only ${only.join(", ")}` : "All languages";
	for (const box of byId("languages").querySelectorAll("input"))
		box.checked = only.includes(box.name);
	for (const each of byId("states").querySelectorAll("[data-state]")) {
		const isChosen = states.includes(String(each.getAttribute("data-state")));

		if (each instanceof HTMLButtonElement) showPressed(each, isChosen);
		else each.classList.toggle("faded", states.length > 0 && !isChosen);
	}
	showPressed(byId("toggle-idle"), !state["no-idle"]);
	showPressed(byId("toggle-kinds"), !state.kinds);
	showPressed(byId("toggle-noise"), !state.noise);
}
