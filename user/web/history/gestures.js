// Choosing a range on the chart, by pointer or by key, and the tooltip that follows either.
import { byId, element, showBeside } from "../flame/dom.js";
import { ownerCells } from "./legend.js";
import { formatSecond, formatSpan, join, lengthOf } from "./time.js";
import { busiestFirst, formatRate, peakOf, totalOf } from "./usage.js";

/** @typedef {import("./time.js").Span} Span */
/** @typedef {import("./usage.js").Step} Step */

/**
 * @typedef {object} Chooser
 * @property {() => string[]} picked
 * @property {(span: Span|null, asBaseline: boolean) => void} preview
 * @property {(span: Span, asBaseline: boolean) => void} choose
 */

const TOOLTIP_ROWS = 8;
/** @type {Record<string, number>} */
const MOVES = {
	ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity,
};

export class Gestures {
	/**
	 * @param {import("./chart.js").Chart} chart
	 * @param {Chooser} chooser
	 */
	constructor(chart, chooser) {
		this.chart = chart;
		this.chooser = chooser;
		/** @type {{time: number, asBaseline: boolean}|null} */
		this.drag = null;
		/** @type {{anchor: Step, head: Step}|null} */
		this.keyed = null;
		chart.svg.onpointerdown = event => this.press(event);
		chart.svg.onpointermove = event => this.move(event);
		chart.svg.onpointerup = event => this.release(event);
		chart.svg.onpointercancel = chart.svg.onblur = () => this.cancel();
		chart.svg.onpointerleave = () => this.drag || this.keyed || this.cancel();
		chart.svg.onkeydown = event => {
			if (!event.ctrlKey && !event.metaKey && !event.altKey && this.pressKey(event))
				event.preventDefault();
		};
	}

	cancel() {
		this.drag = this.keyed = null;
		this.chart.drawCursor(null);
		this.chooser.preview(null, false);
		byId("tooltip").hidden = true;
	}

	/**
	 * The steps between two times, as a range is made of whole bars.
	 * @param {number} a
	 * @param {number} b
	 */
	stepsBetween(a, b) {
		const span = { since: Math.min(a, b), until: Math.max(a, b) + Number(a === b) / 1000 };

		return this.chart.usage?.stepsIn(span) || [];
	}

	/** @param {PointerEvent} event */
	dragged(event) {
		const time = this.chart.timeAt(event.clientX);

		if (!this.drag || !this.chart.usage)
			return null;
		const steps = this.stepsBetween(this.drag.time, time);

		if (steps.length)
			return join(steps[0], steps[steps.length - 1]);
		// In a gap. The page will say what was recorded around it.
		const since = Math.floor(Math.min(this.drag.time, time));

		return { since, until: Math.max(Math.floor(Math.max(this.drag.time, time)), since + 1) };
	}

	/** @param {PointerEvent} event */
	press(event) {
		if (event.button)
			return;
		this.cancel();
		this.drag = { time: this.chart.timeAt(event.clientX), asBaseline: event.shiftKey };
		this.chart.svg.setPointerCapture(event.pointerId);
	}

	/** @param {PointerEvent} event */
	move(event) {
		const time = this.chart.timeAt(event.clientX);
		const span = this.drag ? this.dragged(event) : this.stepsBetween(time, time)[0];

		if (this.drag)
			this.chooser.preview(span, this.drag.asBaseline);
		this.chart.drawCursor(this.drag ? null : span);
		this.describe(span, event.clientX);
	}

	/** @param {PointerEvent} event */
	release(event) {
		const span = this.dragged(event), { drag } = this;

		this.cancel();
		if (span && drag)
			this.chooser.choose(span, drag.asBaseline);
	}

	/**
	 * Returns whether the key was ours.
	 * @param {KeyboardEvent} event
	 */
	pressKey({ key, shiftKey }) {
		const steps = this.chart.usage?.steps || [], { keyed } = this;

		if (key in MOVES && steps.length) {
			const from = keyed ?
				steps.findIndex(step => step.until > keyed.head.since) : steps.length;
			const head = steps[Math.min(Math.max(from + MOVES[key], 0), steps.length - 1)];
			const { x } = this.chart.svg.getBoundingClientRect();

			this.keyed = { anchor: shiftKey && keyed ? keyed.anchor : head, head };
			const span = join(this.keyed.anchor, head);

			this.chart.drawCursor(span);
			this.describe(span, x + this.chart.xOf(span.until));
		} else if (keyed && (key === "Enter" || key === "b")) {
			this.chooser.choose(join(keyed.anchor, keyed.head), key === "b");
			this.chart.drawCursor(null);
			byId("tooltip").hidden = true;
		} else if (key === "Escape" && (this.drag || !byId("tooltip").hidden && keyed)) {
			this.cancel();
		} else {
			return false;
		}
		return true;
	}

	/**
	 * @param {Span|null} span
	 * @param {number} x
	 */
	describe(span, x) {
		const tooltip = byId("tooltip"), { usage } = this.chart;

		tooltip.hidden = true;
		if (!span || !usage || !usage.stepsIn(span).length)
			return;
		const picked = this.chooser.picked(), colours = usage.colours(picked);
		const loads = usage.average(span);
		const lost = usage.stepsIn(span).reduce((sum, step) => sum + step.lost, 0);
		const peak = lengthOf(span) > 1 && peakOf(usage.stepsIn(span), picked);
		const rows = busiestFirst(loads)
			.sort((a, b) => Number(picked.includes(b[0])) - Number(picked.includes(a[0])))
			.map(([name, { rate, throttled }]) => element("div", "",
				...ownerCells(name, colours, throttled),
				element("span", "figure", formatRate(rate))));

		tooltip.replaceChildren(
			element("div", "", element("span", "label", formatSpan(span)),
				element("span", "figure", `${formatRate(totalOf({ loads }))} ${usage.unit}`)),
			...rows.slice(0, TOOLTIP_ROWS));
		if (rows.length > TOOLTIP_ROWS)
			tooltip.append(element("div", "muted", `and ${rows.length - TOOLTIP_ROWS} more`));
		if (peak)
			tooltip.append(element("div", "",
				element("span", "swatch peaks"),
				element("span", "label", `Busiest second, ${formatSecond(peak.time)}`),
				element("span", "figure", formatRate(peak.rate))));
		if (lost)
			tooltip.append(element("div", "warning", `Samples lost: ${lost}`));
		// Below the chart, so that it hides nothing that a drag is about to cover.
		showBeside(tooltip, x, this.chart.svg.getBoundingClientRect().bottom - 8, 8);
	}
}
