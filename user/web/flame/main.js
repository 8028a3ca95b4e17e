// Starts the page, and connects its controls.
import { closeMenu, openMenu } from "./actions.js";
import { connectChoices } from "./choices.js";
import { hideTooltip, showTooltip } from "./details.js";
import { byId, ignoreSecondClicks } from "./dom.js";
import { listenToKeys } from "./keyboard.js";
import { ALL } from "./profile.js";
import { connectStrip } from "./strip_input.js";
import { frameOfRow } from "./table.js";
import { View } from "./view.js";

/** @param {View} view */
function connectToolbar(view) {
	const search = /** @type {HTMLInputElement} */ (byId("search"));
	const widths = /** @type {HTMLSelectElement} */ (byId("widths"));
	const help = /** @type {HTMLDialogElement} */ (byId("help"));

	byId("reset").onclick = () => view.zoomTo(view.root);
	byId("toggle-invert").onclick = () => view.change({ invert: !view.state.invert, zoom: [] });
	byId("toggle-icicle").onclick = () => view.change({ icicle: !view.state.icicle });
	byId("toggle-table").onclick = () => view.change({ table: !view.state.table });
	byId("ask").onclick = () => help.showModal();
	help.onclick = () => help.close();
	search.oninput = () => view.change({ search: search.value }, "typing");
	widths.onchange = () => view.change({ widths: widths.value });
	byId("previous").onclick = () => view.visitMatch(-1);
	byId("next").onclick = () => view.visitMatch(1);
}

/** @param {View} view */
function connectGraph(view) {
	const { graph } = view;
	const { canvas } = graph;

	canvas.onmouseleave = () => {
		graph.point(null);
		hideTooltip();
	};
	canvas.onmousemove = event => {
		const box = byId("menu").hidden ? graph.boxAt(event) : null;

		canvas.style.cursor = box ? "pointer" : "";
		graph.point(box && box.frame);
		if (box) showTooltip(box, view.zoomed, event);
		else hideTooltip();
	};
	canvas.onclick = event => {
		const box = graph.boxAt(event);

		graph.pointedFrame = null;
		if (box) view.zoomTo(box);
		view.select(box);
	};
	canvas.oncontextmenu = event => {
		const box = graph.boxAt(event);

		hideTooltip();
		if (box && box.frame !== ALL) openMenu(view, box.frame, event);
	};
}

/** @param {View} view */
function connectTable(view) {
	const body = byId("functions");
	const frameAt = (/** @type {Event} */ { target }) => frameOfRow(target);

	byId("columns").onclick = ({ target }) => {
		const { sort } = /** @type {HTMLElement} */ (target).dataset;

		if (sort) view.change({ sort });
	};
	body.onmousemove = event => view.graph.point(frameAt(event));
	body.addEventListener("focusin", () => view.graph.point(null));
	body.onmouseleave = () => view.graph.point(null);
	body.onclick = event => view.focusOn(frameAt(event), "callers");
	body.oncontextmenu = event => openMenu(view, frameAt(event), event);
}

function start() {
	const view = new View();

	byId("loading").remove();
	connectToolbar(view);
	connectChoices(view);
	connectStrip(view);
	connectGraph(view);
	connectTable(view);
	listenToKeys(view);
	for (const id of ["graph", "functions", "filters"]) ignoreSecondClicks(byId(id));
	addEventListener(
		"mousedown",
		({ target }) => byId("menu").contains(/** @type {Node} */ (target)) || closeMenu(),
	);
	view.start();
}

start();
