// Holds the state, fetches what it calls for, and has each part of the page show it.
import { byId } from "../flame/dom.js";
import { fetchExtent, fetchTimeline, profileUrl } from "./api.js";
import { Chart } from "./chart.js";
import { connectControls, showControls } from "./controls.js";
import { Figures } from "./figures.js";
import { Gestures } from "./gestures.js";
import { Legend } from "./legend.js";
import { showReach } from "./reach.js";
import { readState, writeState } from "./state.js";
import { formatSpan, join, lengthOf, roundStep } from "./time.js";
import { Usage, peakOf } from "./usage.js";
import { Viewer, showNote } from "./viewer.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./time.js").Span} Span */

const MOST_STEPS = 360;
const LEAST_CHART_S = 10;
const POLL_MS = 15000;
/** A chart of one function takes reading every stack, so it follows the history less closely. */
const FOCUS_LAG_S = 60;
/** Warnings of `agent query` about what the page already shows in a note, a menu or its bars. */
const NEEDLESS_WARNING =
	/^($|no samples|no stack|leaving out .* another event|\d+ interval.* second)/;

/** @type {(a: unknown, b: unknown) => boolean} */
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Page {
	constructor() {
		this.state = readState();
		/** @type {Span|null} What the history covers. */
		this.extent = null;
		/** @type {Usage|null} */
		this.usage = null;
		this.drawnUntil = 0; // where the history ended, within the chart, when that was fetched
		/** @type {AbortController|null} */
		this.fetching = null;
		this.awaitsBaseline = false;
		this.chart = new Chart();
		this.figures = new Figures(() => this.render());
		this.legend = new Legend((names, adds) => this.pick(names, adds));
		this.viewer = new Viewer(
			(flame, isStep) => this.change({ flame }, isStep), () => this.load());
		this.gestures = new Gestures(this.chart, {
			picked: () => this.state.names,
			preview: (span, asBaseline) =>
				this.chart.drawRanges({ ...this.state, ...span && this.choice(span, asBaseline) }),
			choose: (span, asBaseline) => this.choose(span, asBaseline),
		});
	}

	start() {
		connectControls(this);
		addEventListener("popstate", () => this.follow(readState()));
		new ResizeObserver(() => this.drawChart()).observe(byId("plot"));
		setInterval(() => this.poll(), POLL_MS);
		this.render();
		this.load();
	}

	/**
	 * @param {Partial<State>} changes
	 * @param {boolean} isStep Whether the browser's Back should undo it.
	 */
	change(changes, isStep = true) {
		const state = { ...this.state, ...changes };

		// A link to a range must show the same chart tomorrow.
		if (state.range && !state.chart)
			Object.assign(state, { chart: this.chartSpan(state), isHeld: true });
		else if (!state.range && state.isHeld)
			Object.assign(state, { chart: null, isHeld: false });
		writeState(state, isStep);
		this.follow(state);
	}

	/** @param {State} state */
	follow(state) {
		const old = this.chartSpan();
		const isOtherSource =
			state.isWall !== this.state.isWall || state.event !== this.state.event;
		const isOtherChart = isOtherSource || state.focus !== this.state.focus;

		this.state = state;
		if (isOtherSource)
			this.extent = null;
		if (isOtherChart)
			this.usage = null;
		if (isOtherChart || !same(old, this.chartSpan()))
			this.load();
		this.render();
	}

	/** @returns {Span|null} */
	chartSpan({ chart, last } = this.state) {
		const { extent } = this;

		return chart || extent &&
			{ since: Math.max(extent.since, extent.until - last), until: extent.until };
	}

	/** @param {number} last */
	showLatest(last) {
		this.change({ last, chart: null });
		this.load({ asksExtent: true });
	}

	/** The history may have grown between the click that held the chart and the server's answer. */
	holdLatest() {
		this.state = { ...this.state, chart: this.chartSpan({ ...this.state, chart: null }) };
		writeState(this.state, false);
	}

	/** @param {number} last */
	showsLatest(last) {
		const { state } = this;

		return last === state.last &&
			same(this.chartSpan(), this.chartSpan({ ...state, chart: null }));
	}

	/**
	 * @param {number} shift In widths of the chart.
	 * @param {number} scale
	 */
	moveChart(shift, scale, from = this.chartSpan()) {
		if (!from || !this.extent)
			return;
		const length =
			Math.min(Math.max(lengthOf(from) * scale, LEAST_CHART_S), lengthOf(this.extent));
		const wanted = (from.since + from.until - length) / 2 + shift * length;
		const since = Math.max(Math.min(wanted, this.extent.until - length), this.extent.since);

		this.change({ chart: { since, until: since + length }, isHeld: false });
	}

	canZoomIn() {
		const { usage } = this;

		return Boolean(usage && usage.steps.length > 2 &&
			Math.round(lengthOf(usage.span)) > LEAST_CHART_S);
	}

	zoomIn() {
		const { range, baseline } = this.state, shown = this.chartSpan();
		const chosen = range && join(range, baseline || range);

		if (chosen && shown && lengthOf(chosen) * 1.5 < lengthOf(shown) * 0.9)
			this.moveChart(0, 1.5, chosen);
		else
			this.moveChart(0, 1 / 3);
	}

	/**
	 * Of two ranges, the earlier is Before, in whichever order they were chosen.
	 * @type {(span: Span, asBaseline: boolean) => Partial<State>}
	 */
	choice(span, asBaseline) {
		const isBaseline = asBaseline || this.awaitsBaseline;
		const range = isBaseline ? this.state.range : span;
		const baseline = isBaseline ? span : this.state.baseline;

		return range && baseline && range.since < baseline.since ?
			{ range: baseline, baseline: range } : { range, baseline };
	}

	/** @type {(span: Span, asBaseline: boolean) => void} */
	choose(span, asBaseline) {
		const changes = this.choice(span, asBaseline);

		this.awaitsBaseline = false;
		this.change(changes);
	}

	/** In the range, or else in the chart; null if the range is no longer than that. */
	busiestSecond() {
		const { range, names } = this.state, usage = range ? this.figures.range : this.usage;

		return usage && lengthOf(usage.span) > 1 ? peakOf(usage.steps, names) : null;
	}

	chooseBusiestSecond() {
		const peak = this.busiestSecond();

		if (peak)
			this.choose({ since: peak.time, until: peak.time + 1 }, false);
	}

	toggleComparison() {
		this.awaitsBaseline = !this.awaitsBaseline && !this.state.baseline;
		this.change({ baseline: null });
		if (this.awaitsBaseline)
			byId("chart").focus();
	}

	/** @type {(chosen: string[], adds: boolean) => void} */
	pick(chosen, adds) {
		const { names, range } = this.state;
		const others = adds ? names.filter(name => !chosen.includes(name)) : [];
		const drops = chosen.every(name => names.includes(name)) &&
			(adds || names.length === chosen.length);

		this.change({
			names: drops ? others : [...others, ...chosen],
			range: range || this.chartSpan(),
		});
	}

	/** It costs a listing of the directory, and the chart's files only once a step has passed. */
	poll() {
		if (!document.hidden && !this.fetching && !this.gestures.drag)
			this.load({ isPoll: true });
	}

	async load({ isPoll = false, asksExtent = false } = {}) {
		this.fetching?.abort();
		const { signal } = this.fetching = new AbortController();

		byId("chart").setAttribute("aria-busy", String(!isPoll));
		if (!isPoll && !this.usage)
			showNote("chart-note", "Reading the history…");
		try {
			if (isPoll || asksExtent || !this.extent) {
				this.extent = await fetchExtent(this.state, signal);
				showReach(this.state.isWall);
			}
			if (asksExtent && this.state.isHeld)
				this.holdLatest();
			await this.loadUsage(signal, isPoll);
		} catch (error) {
			if (signal.aborted)
				return;
			this.usage = null;
			showNote("chart-note", "Cannot draw the chart", /** @type {Error} */ (error).message,
				["Try again", () => this.load()]);
		}
		if (!this.usage)
			byId("warning").hidden = true;
		this.fetching = null;
		this.figures.forgetFailure();
		byId("chart").setAttribute("aria-busy", "false");
		this.render();
	}

	/** @type {(signal: AbortSignal, isPoll: boolean) => Promise<void>} */
	async loadUsage(signal, isPoll) {
		const span = this.chartSpan();

		if (!span || !this.extent) {
			this.usage = null;
			showNote("chart-note", "The history is empty",
				"The daemon writes to it at the end of each interval, and the chart will follow.");
			return;
		}
		const step = roundStep(lengthOf(span) / MOST_STEPS), { focus } = this.state;
		const until = Math.min(span.until, this.extent.until);

		if (isPoll && this.usage &&
		    Math.abs(until - this.drawnUntil) < Math.max(step, focus ? FOCUS_LAG_S : 0))
			return;
		const timeline = await fetchTimeline(this.state, span, step, signal);

		this.usage = new Usage(timeline, span);
		this.drawnUntil = until;
		byId("warning").hidden = NEEDLESS_WARNING.test(timeline.warning);
		byId("warning").textContent = `Warning: ${timeline.warning}`;
		if (!this.usage.steps.length)
			showNote("chart-note", "Nothing was recorded then",
				`The history has nothing of ${formatSpan(span)}.`,
				["Show all of it", () => this.showLatest(Infinity)]);
		else if (focus && !this.usage.names.length)
			showNote("chart-note", "No function matches",
				`No stack of ${formatSpan(span)} has a frame that matches ${focus}`,
				["Show all stacks", () => this.change({ focus: "" })]);
		else
			showNote("chart-note");
	}

	drawChart() {
		this.chart.draw(this.usage, this.state.names);
		this.chart.drawRanges(this.state);
	}

	render() {
		const { state } = this, range = state.range && formatSpan(state.range);

		this.awaitsBaseline = this.awaitsBaseline && Boolean(state.range);
		document.title = [state.names.join(", "), range, "Stackfold"].filter(Boolean).join(" · ");
		byId("welcome").hidden = Boolean(state.range) || !this.usage?.steps.length;
		showControls(this);
		this.drawChart();
		this.figures.follow(state);
		this.legend.show(this.usage, state, this.figures);
		this.showFlameGraph();
	}

	showFlameGraph() {
		const { state, figures } = this;
		const empty = /** @type {const} */ (["range", "baseline"])
			.find(side => figures[side]?.steps.length === 0);
		const gap = empty && state[empty];

		this.viewer.show(gap ? "" : profileUrl(state, "html"), state.flame);
		if (!gap)
			return;
		const steps = this.usage?.steps || [];
		const last = steps.filter(step => step.until <= gap.since).pop();
		const next = steps.find(step => step.since >= gap.until);
		/** @type {(words: string, step?: Span) => import("./viewer.js").Action[]} */
		const offer = (words, step) => step ? [[`${words}: ${formatSpan(step)}`,
			() => this.change({ [empty]: { since: step.since, until: step.until } })]] : [];

		showNote("viewer-note", `Nothing was recorded in ${formatSpan(gap)}`,
			this.extent ? `The history covers ${formatSpan(this.extent)}.` : "",
			...offer("The last before", last), ...offer("The first after", next));
	}
}

new Page().start();
