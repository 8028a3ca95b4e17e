// The list of containers, the busiest first, from which they are picked.
import { byId, cutName, element, ignoreSecondClicks, showPressed } from "../flame/dom.js";
import { ownerParts } from "../flame/labels.js";
import { REST, formatRate, formatThrottled } from "./usage.js";

/** @typedef {import("./usage.js").Usage} Usage */

const MAX_ROWS = 200;
const MAX_PICKS = 50; // a request has room for no more

/** @param {string} name Of a container or cgroup. */
export function ownerLabel(name) {
	return element("span", "label", cutName(...ownerParts(name)));
}

/**
 * What a row of the list or of the tooltip begins with.
 * @param {string} name
 * @param {Map<string, string>} colours
 * @param {number|undefined} throttled
 */
export function ownerCells(name, colours, throttled) {
	return [
		element("span", `swatch ${colours.get(name) || REST}`),
		ownerLabel(name),
		element("span", "badge", throttled ? formatThrottled(throttled) : ""),
	];
}

/** @param {number} change */
function describeChange(change) {
	if (Math.abs(change) < 0.005)
		return element("span", "figure muted", "0");
	return element("span", `figure ${change > 0 ? "more" : "less"}`,
		(change > 0 ? "+" : "−") + formatRate(Math.abs(change)));
}

export class Legend {
	/** @param {(names: string[], adds: boolean) => void} pick */
	constructor(pick) {
		this.pick = pick;
		this.list = byId("names");
		this.filter = /** @type {HTMLInputElement} */ (byId("filter"));
		this.list.onkeydown = this.filter.onkeydown = event => this.walk(event);
		ignoreSecondClicks(this.list);
	}

	/**
	 * So that the pods from before and after a deploy can be picked together.
	 * @param {string[]} names
	 */
	pickMatches(names) {
		this.filter.setCustomValidity(names.length > MAX_PICKS ?
			`At most ${MAX_PICKS} can be picked; narrow the filter.` : "");
		if (this.filter.reportValidity())
			this.pick(names, false);
		this.filter.addEventListener("input",
			() => this.filter.setCustomValidity(""), { once: true });
	}

	/** @param {KeyboardEvent} event */
	walk(event) {
		const rows = [...this.list.querySelectorAll("button")], stops = [this.filter, ...rows];
		const at = stops.findIndex(stop => stop === event.target);

		if (event.key === "Enter" && !at && rows.length)
			this.pickMatches(rows.map(row => String(row.dataset.name)));
		else if (event.key === "ArrowDown" || event.key === "ArrowUp")
			stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
		else
			return;
		event.preventDefault();
	}

	/**
	 * Figures are those of the range, if there is one, and else those of the chart.
	 * @param {Usage|null} usage
	 * @param {import("./state.js").State} state
	 * @param {import("./figures.js").Figures} figures
	 */
	show(usage, { range, names: picked }, figures) {
		const focused = this.list.querySelector("button:focus")?.getAttribute("data-name");
		const { scrollTop } = this.list;

		this.list.replaceChildren();
		byId("headings").replaceChildren();
		if (!usage || !usage.steps.length)
			return;
		const recorded = (/** @type {Usage|null} */ some) =>
			some?.steps.length ? some.average() : null;
		const loads = recorded(range ? figures.range : usage), colours = usage.colours(picked);
		const before = loads && recorded(figures.baseline);
		const rateOf = (/** @type {string} */ name) => loads?.get(name)?.rate || 0;
		const wanted = this.filter.value.trim().toLowerCase();
		const known = new Set([...usage.names, ...loads?.keys() || [], ...before?.keys() || []]);
		const names = [...known].filter(name => name.toLowerCase().includes(wanted))
			.sort((a, b) => rateOf(b) - rateOf(a));

		byId("headings").append(
			element("span", "label", !range ? "Average in the chart" :
				loads || !figures.range ? "Average in the range" : "Nothing recorded in the range"),
			element("span", "figure", usage.unit),
			...(before ? [element("span", "figure", "Change")] : []));
		for (const name of names.slice(0, MAX_ROWS)) {
			const throttled = loads?.get(name)?.throttled;
			const row = element("button", "",
				...ownerCells(name, colours, throttled),
				element("span", "figure", loads ? formatRate(rateOf(name)) : "–"),
				...(before ? [describeChange(rateOf(name) - (before.get(name)?.rate || 0))] : []));

			row.dataset.name = name;
			row.title = [name, throttled && `${formatThrottled(throttled)}, as a share of the time`,
				"Shift-click to pick several"].filter(Boolean).join("\n");
			row.tabIndex = this.list.firstChild ? -1 : 0;
			showPressed(row, picked.includes(name));
			row.onclick = event =>
				this.pick([name], event.shiftKey || event.ctrlKey || event.metaKey);
			this.list.append(row);
			if (name === focused)
				row.focus({ preventScroll: true });
		}
		if (names.length > MAX_ROWS || !names.length)
			this.list.append(element("p", "muted", names.length ?
				`${names.length - MAX_ROWS} more; filter to find them` : "No match"));
		this.list.scrollTop = scrollTop;
	}
}
