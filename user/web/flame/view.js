// Turns the state into what is shown, doing again only the work that a change calls for.
import { closeMenu } from "./actions.js";
import { rootBox } from "./boxes.js";
import { followCounts, showChoices } from "./choices.js";
import { describeBox, hideTooltip, legendItems } from "./details.js";
import { byId, keepingFocus, showPressed } from "./dom.js";
import { Graph } from "./graph.js";
import { layOut, weightOf } from "./layout.js";
import { lookOf } from "./palette.js";
import { findFrame, keyOf, nameOf } from "./profile.js";
import { Search, asLiteral } from "./search.js";
import { SHAPING, Stacks } from "./stacks.js";
import { readState, writeState } from "./state.js";
import { describeMatches, describeShortfall, filterChips } from "./status.js";
import { Strip } from "./strip.js";
import { showTable } from "./table.js";
import { chooseTime } from "./times.js";
import { Tour } from "./tour.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./state.js").State} State */

/** @type {(stacks: Stacks, state: State) => Search|null} */
const searchFor = (stacks, { search }) =>
	(search.trim() ? new Search(stacks, search.trim()) : null);

export class View {
	constructor() {
		this.state = readState();
		chooseTime(this.state);
		this.graph = new Graph();
		this.strip = new Strip();
		this.stacks = new Stacks(this.state);
		this.root = rootBox(this.stacks, this.state.invert, this.state.focus);
		this.zoomed = this.root;
		this.search = searchFor(this.stacks, this.state);
		/** @type {Tour|null} From the first step to a match, until the view changes otherwise. */
		this.tour = null;
		/** The widths in use, which are the state's unless those would leave nothing. */
		this.widths = "";
		/** The run of changes that the last step of Back stands for, or "". */
		this.run = "";
		this.size = "";
	}

	start() {
		this.strip.count(this.stacks, this.search);
		this.render();
		addEventListener("hashchange", () => this.follow(readState()));
		new ResizeObserver(() => this.size !== this.sizeNow() && this.draw()).observe(
			this.graph.window,
		);
	}

	/**
	 * Each change is a step for the browser's Back, but a run of one kind makes one step.
	 * @param {Partial<State>} changes
	 * @param {""|"typing"|"touring"|"sliding"} run
	 */
	change(changes, run = "") {
		const state = { ...this.state, ...changes };
		const isStep = !run || run !== this.run;

		if (!this.follow(state)) return;
		this.run = run;
		writeState(state, isStep);
	}

	/**
	 * Changes which frames or stacks are left out, and stays zoomed on the same code.
	 * @param {Partial<State>} changes
	 */
	reshape(changes) {
		const state = { ...this.state, ...changes };
		const stacks = new Stacks(state);
		const path = this.zoomed.path().map(findFrame);
		const isDropped = (/** @type {number} */ frame) => state.drop.includes(keyOf(frame));
		const zoomed = rootBox(stacks, state.invert, state.focus).findAgain(
			path.filter(frame => stacks.has[frame] || isDropped(frame)),
			frame => !this.stacks.has[frame],
		);

		this.change({ ...changes, zoom: state.focus === this.state.focus ? zoomed.path() : [] });
	}

	/** @param {Box} box */
	zoomTo(box) {
		this.change({ zoom: box.path() });
	}

	/**
	 * Shows only the callers of a frame, or only its callees.
	 * @param {number} frame
	 * @param {"callers"|"callees"} side
	 */
	focusOn(frame, side) {
		this.change({ focus: keyOf(frame), invert: side === "callers", zoom: [] });
	}

	unfocus() {
		this.change({ focus: "", invert: false, zoom: [] });
	}

	/**
	 * Searches for exactly the name of a frame.
	 * @param {number} frame
	 */
	searchForFrame(frame) {
		this.change({ search: `^${asLiteral(nameOf(frame))}$` });
	}

	/**
	 * Returns whether anything changed.
	 * @param {State} state
	 */
	follow(state) {
		const old = this.state;
		/** @type {(...fields: (keyof State)[]) => boolean} */
		const changed = (...fields) =>
			fields.some(field => JSON.stringify(old[field]) !== JSON.stringify(state[field]));

		if (JSON.stringify(old) === JSON.stringify(state)) return false;
		this.state = state;
		this.run = "";
		// What is under a resting pointer is no longer what the user pointed at.
		this.graph.pointedFrame = null;
		if (changed(...SHAPING, "invert", "focus", "search", "zoom", "widths")) this.tour = null;
		if (changed("time", "compare")) {
			chooseTime(state);
			followCounts(this);
		}
		if (changed(...SHAPING)) this.stacks = new Stacks(state);
		if (changed(...SHAPING, "invert", "focus"))
			this.root = rootBox(this.stacks, state.invert, state.focus);
		if (changed(...SHAPING, "search")) {
			this.search = searchFor(this.stacks, state);
			this.strip.count(this.stacks, this.search);
		}
		if (changed(...SHAPING, "invert", "focus", "search")) this.select(null);
		this.render();
		return true;
	}

	/** @param {Box|null} box */
	select(box) {
		this.graph.select(box);
		byId("selected").replaceChildren(...(box ? describeBox(box) : []));
	}

	/**
	 * Selects the next match, and zooms to it if it is too narrow to see.
	 * @param {number} step 1 or -1
	 */
	visitMatch(step) {
		if (!this.search) return;
		const tour = this.tour || new Tour(this.root, this.zoomed, this.search, this.widths);
		const stop = tour.advance(step, this.graph.canvas.clientWidth);

		if (!stop) return;
		if (stop.zoom !== this.zoomed) this.change({ zoom: stop.zoom.path() }, "touring");
		this.tour = tour;
		this.graph.pointedFrame = null;
		byId("position").textContent = tour.describe();
		this.select(stop.box);
	}

	render() {
		const { state, search } = this;

		this.zoomed = this.root.descend(state.zoom);
		this.widths = weightOf(this.zoomed, state.widths) ? state.widths : "";
		hideTooltip();
		closeMenu();
		for (const toggle of /** @type {const} */ (["invert", "icicle", "table"]))
			showPressed(byId(`toggle-${toggle}`), state[toggle]);
		byId("reset").toggleAttribute("disabled", !this.zoomed.parent);
		/** @type {HTMLInputElement} */ (byId("search")).value = state.search;
		/** @type {HTMLSelectElement} */ (byId("widths")).value = state.widths;
		byId("matched").textContent = describeMatches(this);
		byId("matched").className = search && search.problem ? "warning" : "";
		byId("position").textContent = this.tour ? this.tour.describe() : "";
		byId("steps").hidden = !search || !search.frames.includes(1);
		byId("notice").textContent = describeShortfall(this);
		keepingFocus(byId("filters"), () => byId("filters").replaceChildren(...filterChips(this)));
		byId("legend").replaceChildren(...legendItems(state));
		showChoices(state);
		this.strip.show(state);
		byId("side").hidden = !state.table;
		if (state.table) showTable(this.zoomed, search && search.frames, state);
		this.draw();
	}

	sizeNow() {
		return `${this.graph.canvas.clientWidth} ${this.graph.window.clientHeight}`;
	}

	draw() {
		const { graph, state, search } = this;
		const rows = layOut(this.zoomed, graph.canvas.clientWidth, this.widths, search);

		this.size = this.sizeNow();
		graph.look = lookOf(state);
		graph.matches = search && search.frames;
		graph.show(rows, this.zoomed, state.icicle);
		byId("empty").hidden = rows.length > 0;
		if (
			!rows.some(row => row.places.some(({ box }) => box === graph.selected)) &&
			graph.selected
		)
			this.select(null);
	}
}
