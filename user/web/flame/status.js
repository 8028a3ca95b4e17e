// What the page says of its view: the matched share, the filters in force, and what is amiss.
import { element } from "./dom.js";
import { listLanguages } from "./grouping.js";
import { formatShare } from "./numbers.js";
import { ALL, findFrame, isDifference, nameInKey, profile } from "./profile.js";
import { NR_SLOTS, readPart } from "./times.js";

/** @typedef {import("./view.js").View} View */

/** @param {View} view */
export function describeMatches({ search, stacks, root, zoomed }) {
	if (!search) return "";
	if (search.problem) return `Bad expression: ${search.problem}`;
	const { samples, before } = search.count(root, root);
	const share = formatShare(samples, stacks.whole);

	if (!samples && !before)
		return search.frames.includes(1) ? "No match in this view" : "No match";
	if (isDifference)
		return `Matched ${formatShare(before * profile.scale, stacks.whole)} → ${share}`;
	if (zoomed.frame === ALL) return `Matched ${share}`;
	const inView = formatShare(search.count(root, zoomed).samples, zoomed.samples);

	return `Matched ${share}, ${inView} of ${zoomed.parent ? "zoom" : "this view"}`;
}

/**
 * A button for each filter in force, which lifts it.
 * @param {View} view
 */
export function filterChips(view) {
	const { focus, invert, hide, drop } = view.state;
	/** @type {(what: string, key: string, undo: () => void) => HTMLElement} */
	const chip = (what, key, undo) => {
		const name = element("b", "", nameInKey(key));
		const button = element("button", "chip", element("span", "muted", what), " ", name);

		button.title = `${nameInKey(key)}\nClick to undo`;
		button.onclick = undo;
		return button;
	};
	const unfocus = () => view.unfocus();
	/** @type {(how: "hide"|"drop", key: string) => () => void} */
	const restore = (how, key) => () =>
		view.reshape({ [how]: view.state[how].filter(other => other !== key) });

	return [
		...(focus ? [chip(invert ? "Callers of" : "Callees of", focus, unfocus)] : []),
		...hide.map(key => chip("Hidden", key, restore("hide", key))),
		...drop.map(key => chip("Dropped", key, restore("drop", key))),
	];
}

/**
 * Where what is drawn is not what the address asks for.
 * @param {View} view
 */
export function describeShortfall({ state, zoomed, widths }) {
	const absent = [state.focus, ...state.hide, ...state.drop].find(
		key => key && findFrame(key) === ALL,
	);
	const language = state.only.find(name => !listLanguages().includes(name));
	const unreached = state.zoom[zoomed.depth];
	const side = NR_SLOTS ? `in the ${state.widths === "after" ? "part" : "rest"}` : state.widths;

	if (state.time && !readPart(state.time))
		return NR_SLOTS
			? `This profile has no time “${state.time}”, so all of it is shown.`
			: "This profile has no times, so all of it is shown.";
	if (absent) return `This profile has no frame “${nameInKey(absent)}”.`;
	if (language) return `This profile has no frames in the language “${language}”.`;
	if (unreached) return `The zoom stops short: there is no “${nameInKey(unreached)}” here.`;
	if (widths !== state.widths && zoomed.samples + zoomed.before)
		return `This has no samples ${side}, so the widths are those of the other side.`;
	return "";
}
