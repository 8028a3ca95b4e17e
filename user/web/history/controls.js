// The buttons and the keys of the whole page.
import { byId, copyText, element, keepingFocus, showPressed } from "../flame/dom.js";
import { connectDownloads, openFormats, showDownloads } from "./download.js";
import { ownerLabel } from "./legend.js";
import { formatDuration, formatSpan, lengthOf } from "./time.js";

/** @typedef {import("./main.js").Page} Page */
/** @typedef {import("./time.js").Span} Span */

const COPIED_MS = 1500;
const MOST_NAME_CHIPS = 2;
/** @type {Record<string, string>} */
const BUTTON_OF_KEY = {
	"[": "earlier", "]": "later", "-": "wider", "+": "closer", "=": "closer", "s": "spike",
};

const spanButtons = [...byId("spans").querySelectorAll("button")];
const eventMenu = /** @type {HTMLSelectElement} */ (byId("event"));
const focusField = /** @type {HTMLInputElement} */ (byId("focus"));

function copyLink() {
	byId("copy").textContent = copyText(location.href) ? "Copied" : "Copy the address";
	setTimeout(() => byId("copy").textContent = "Copy link", COPIED_MS);
}

/**
 * Undoes the latest kind of choice.
 * @param {Page} page
 */
function stepBack(page) {
	if (!byId("formats").hidden) {
		openFormats(false);
		byId("download").focus();
	} else if (page.awaitsBaseline) {
		page.toggleComparison();
	} else {
		page.change(page.state.baseline ? { baseline: null } :
			page.state.names.length ? { names: [] } :
			page.state.range ? { range: null, flame: "" } : { focus: "" });
	}
}

/**
 * @param {Page} page
 * @param {KeyboardEvent} event
 */
function pressKey(page, event) {
	const { key } = event;

	if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey ||
	    event.target instanceof HTMLInputElement || event.target === eventMenu)
		return;
	if (key in BUTTON_OF_KEY)
		byId(BUTTON_OF_KEY[key]).click();
	else if (key === "/")
		byId("filter").focus();
	else if (key === "f")
		focusField.focus();
	else if (key === "Escape")
		stepBack(page);
	else if (key.startsWith("Arrow") && event.target === document.body)
		byId("chart").focus();
	else
		return;
	event.preventDefault();
}

/** @param {Page} page */
export function connectControls(page) {
	for (const button of spanButtons)
		button.onclick = () => page.showLatest(Number(button.dataset.last));
	byId("earlier").onclick = () => page.moveChart(-0.5, 1);
	byId("later").onclick = () => page.moveChart(0.5, 1);
	byId("wider").onclick = () => page.moveChart(0, 3);
	byId("closer").onclick = () => page.zoomIn();
	byId("filter").oninput = () => page.render();
	focusField.onchange = () => page.change({ focus: focusField.value });
	// The page's keys do nothing in a field, so there must be a way out of it.
	focusField.onkeydown = ({ key, isComposing }) => {
		if (!isComposing && (key === "Enter" || key === "Escape" && !focusField.value))
			byId("chart").focus();
	};
	// The field's own way to clear it is no change until it is left.
	focusField.oninput = () => focusField.value || page.change({ focus: "" });
	byId("spike").onclick = () => page.chooseBusiestSecond();
	byId("compare").onclick = () => page.toggleComparison();
	byId("copy").onclick = copyLink;
	byId("swap").onclick = () =>
		page.change({ range: page.state.baseline, baseline: page.state.range });
	byId("cpu").onclick = () => page.change({ isWall: false, flame: "" });
	byId("wall").onclick = () => page.change({ isWall: true, flame: "" });
	eventMenu.onchange = () => page.change({ event: eventMenu.value });
	connectDownloads();
	addEventListener("keydown", event => pressKey(page, event));
}

/** @param {Page} page */
function chipsOf(page) {
	const { range, baseline, names, focus } = page.state;
	/** @type {(kind: string, what: string, text: string|Node, undo: object) => HTMLElement} */
	const chip = (kind, what, text, undo) => {
		const button = element("button", `chip ${kind}`,
			element("span", "muted", what), element("b", "", text));

		button.title = "Clear";
		button.onclick = () => page.change(undo);
		return button;
	};
	const describe = (/** @type {Span} */ span) =>
		`${formatSpan(span)} (${formatDuration(lengthOf(span))})`;
	const nameChip = (/** @type {string} */ name) => Object.assign(
		chip("name", "In", ownerLabel(name), { names: names.filter(each => each !== name) }),
		{ title: `${name}\nClear` });
	const allNames = () => Object.assign(
		chip("name", "In", `${names.length} containers`, { names: [] }),
		{ title: [...names, "Clear"].join("\n") });

	return [
		baseline && chip("baseline", "Before", describe(baseline), { baseline: null }),
		range ? chip("range", baseline ? "After" : "Range", describe(range),
			{ range: null, baseline: null, flame: "" }) : element("span", "muted", "No range yet"),
		...names.length > MOST_NAME_CHIPS ? [allNames()] : names.map(nameChip),
		focus && chip("name", "With", focus, { focus: "" }),
		page.awaitsBaseline && element("b", "", "Now drag the range to compare with"),
	].flatMap(each => each || []);
}

/** @param {Page} page */
function showEvents({ state, usage }) {
	const events = [...new Set([...usage?.events || [], state.event])].filter(Boolean);

	if (String(events) !== String([...eventMenu.options].map(option => option.value)))
		eventMenu.replaceChildren(...events.map(event => new Option(event, event)));
	eventMenu.value = state.event || usage?.event || "";
	eventMenu.hidden = state.isWall || events.length < 2;
}

/** @param {Page} page */
export function showControls(page) {
	const { state, extent } = page, shown = page.chartSpan();
	/** @type {(id: string, isEnabled: unknown) => boolean} */
	const enable = (id, isEnabled) => byId(id).toggleAttribute("disabled", !isEnabled);

	for (const button of spanButtons) {
		button.disabled = !extent;
		showPressed(button, page.showsLatest(Number(button.dataset.last)));
	}
	enable("earlier", shown && extent && shown.since > extent.since);
	enable("later", shown && extent && shown.until < extent.until);
	enable("wider", shown && extent && (shown.since > extent.since || shown.until < extent.until));
	enable("closer", page.canZoomIn());
	enable("spike", page.busiestSecond());
	enable("compare", state.range);
	enable("download", state.range);
	showPressed(byId("compare"), page.awaitsBaseline || !!state.baseline);
	showPressed(byId("cpu"), !state.isWall);
	showPressed(byId("wall"), state.isWall);
	byId("swap").hidden = !state.range || !state.baseline;
	keepingFocus(byId("chips"), () => byId("chips").replaceChildren(...chipsOf(page)));
	byId("extent").textContent = extent ? `History of ${formatSpan(extent)}` : "";
	// Not while it is as it was, or each poll would wipe what is being typed.
	if (focusField.defaultValue !== state.focus)
		focusField.value = focusField.defaultValue = state.focus;
	showEvents(page);
	showDownloads(state);
}
