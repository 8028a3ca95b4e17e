// Draws the stacked CPU of containers, the busiest second of each bar above it, a lane of
// throttling below it, and the chosen ranges.
import { byId } from "../flame/dom.js";
import { lengthOf, overlap, ticksOf } from "./time.js";
import { REST, peakOf, totalOf } from "./usage.js";

/** @typedef {import("./time.js").Span} Span */
/** @typedef {import("./usage.js").Step} Step */
/** @typedef {import("./usage.js").Usage} Usage */

const LEFT = 72, RIGHT = 18, TOP = 26, AXIS = 24, LANE = 12, LANE_GAP = 7;
const TICK_WIDTH = 90, LABEL_WIDTH = 50, LETTER_WIDTH = 7, MOST_GRID_LINES = 5;

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 */
function shape(tag, attributes, text = "") {
	const made = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const [name, value] of Object.entries(attributes))
		made.setAttribute(name, String(value));
	made.textContent = text;
	return made;
}

/** @type {(text: string, x: number, y: number, anchor: string, kind?: string) => Element} */
const label = (text, x, y, anchor, kind = "") =>
	shape("text", { x, y, "text-anchor": anchor, class: kind }, text);

/** @param {number} peak */
function gridStep(peak) {
	const least = peak / MOST_GRID_LINES, power = 10 ** Math.floor(Math.log10(least));

	return power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
}

export class Chart {
	constructor() {
		this.svg = byId("chart");
		this.picture = shape("g", {});
		this.ranges = shape("g", {});
		this.cursor = shape("g", {});
		this.svg.append(this.picture, this.ranges, this.cursor);
		/** @type {Usage|null} */
		this.usage = null;
		this.span = { since: 0, until: 1 };
		this.right = this.bottom = 0;
	}

	/** @param {number} time */
	xOf(time) {
		const share = (time - this.span.since) / lengthOf(this.span);

		return LEFT + Math.min(Math.max(share, 0), 1) * (this.right - LEFT);
	}

	/** @param {number} clientX */
	timeAt(clientX) {
		const share = (clientX - this.svg.getBoundingClientRect().x - LEFT) / (this.right - LEFT);

		return this.span.since + Math.min(Math.max(share, 0), 1) * lengthOf(this.span);
	}

	/**
	 * @param {Usage|null} usage
	 * @param {string[]} picked
	 */
	draw(usage, picked) {
		this.usage = usage && usage.steps.length ? usage : null;
		this.picture.replaceChildren();
		if (!this.usage)
			return;
		const { steps, span, title } = this.usage;
		const hasLane = steps.some(step => [...step.loads.values()].some(load => load.throttled));

		this.span = span;
		this.right = this.svg.clientWidth - RIGHT;
		this.bottom = this.svg.clientHeight - AXIS;
		const floor = this.bottom - (hasLane ? LANE + LANE_GAP : 0);
		const peaks = steps.map(step => peakOf([step], picked)?.rate || 0);
		// A sample or two in the sliver at either end of a history would pass for many CPUs.
		const whole = steps.some(step => step.seconds >= 1) ?
			steps.filter(step => step.seconds >= 1) : steps;
		const yOf = this.drawAxes(Math.max(...whole.map(totalOf), ...peaks) || 1, floor);

		this.picture.append(title.length < 8 ?
			label(title, LEFT - 8, TOP - 12, "end") : label(title, 8, TOP - 12, "start"));
		this.drawAreas(steps, this.usage.colours(picked), yOf);
		this.drawPeaks(steps, picked, yOf);
		if (hasLane)
			this.drawThrottling(steps, picked);
	}

	/**
	 * Returns where a rate lies.
	 * @param {number} peak
	 * @param {number} floor
	 */
	drawAxes(peak, floor) {
		const step = gridStep(peak), count = Math.ceil(peak / step);
		const yOf = (/** @type {number} */ rate) =>
			floor - Math.min(rate / (count * step), 1) * (floor - TOP);

		for (let i = 0; i <= count; i++) {
			const y = yOf(i * step);

			this.picture.append(
				shape("line", { class: "grid", x1: LEFT, x2: this.right, y1: y, y2: y }),
				label(String(Number((i * step).toPrecision(3))), LEFT - 8, y + 4, "end", "rate"));
		}
		for (const { time, text } of ticksOf(this.span, Math.max(this.right / TICK_WIDTH, 2))) {
			const x = this.xOf(time);
			const fits = x + text.length * LETTER_WIDTH / 2 < this.right + RIGHT;

			this.picture.append(
				shape("line", { class: "grid", x1: x, x2: x, y1: TOP, y2: this.bottom + 4 }),
				label(fits ? text : "", x, this.bottom + 16, "middle", "tick"));
		}
		return yOf;
	}

	/** @type {(step: Span, low: number, high: number) => string} */
	bar(step, low, high) {
		const left = this.xOf(step.since), right = Math.max(this.xOf(step.until), left + 1);

		return low === high ? "" : `M${left},${low}V${high}H${right}V${low}Z`;
	}

	/**
	 * @param {Step[]} steps
	 * @param {Map<string, string>} colours
	 * @param {(rate: number) => number} yOf
	 */
	drawAreas(steps, colours, yOf) {
		const heights = steps.map(() => 0);
		/** @type {(colour: string, rateOf: (step: Step, below: number) => number) => void} */
		const stack = (colour, rateOf) => {
			const bars = steps.map((step, i) =>
				this.bar(step, yOf(heights[i]), yOf(heights[i] += rateOf(step, heights[i]))));

			this.picture.append(shape("path", { class: `area ${colour}`, d: bars.join("") }));
		};

		for (const [name, colour] of colours)
			stack(colour, step => step.loads.get(name)?.rate || 0);
		stack(REST, (step, below) => Math.max(totalOf(step) - below, 0));
	}

	/**
	 * Above each bar's average, or that of the picked containers, up to its busiest second. So a
	 * spike is as high in a day as in a minute.
	 * @param {Step[]} steps
	 * @param {string[]} picked
	 * @param {(rate: number) => number} yOf
	 */
	drawPeaks(steps, picked, yOf) {
		const bars = steps.map(step => {
			const average = !picked.length ? totalOf(step) :
				picked.reduce((sum, name) => sum + (step.loads.get(name)?.rate || 0), 0);
			const peak = peakOf([step], picked)?.rate || 0;

			return peak > average ? this.bar(step, yOf(average), yOf(peak)) : "";
		});

		this.picture.append(shape("path", { class: "peaks", d: bars.join("") }));
	}

	/**
	 * Each bar is that of the container that was held back the most.
	 * @param {Step[]} steps
	 * @param {string[]} picked
	 */
	drawThrottling(steps, picked) {
		const { bottom } = this;
		const bars = steps.map(step => {
			const worst = [...step.loads]
				.filter(([name]) => !picked.length || picked.includes(name))
				.reduce((most, [, load]) => Math.max(most, load.throttled), 0);

			return this.bar(step, bottom, bottom - (worst && 2 + Math.min(worst, 1) * (LANE - 2)));
		});

		this.picture.append(
			this.box("lane", this.span, bottom - LANE),
			shape("path", { class: "throttled", d: bars.join("") }),
			label("Throttled", LEFT - 8, bottom - 2, "end"));
	}

	/** @type {(kind: string, span: Span, top?: number) => Element} */
	box(kind, span, top = TOP) {
		const x = this.xOf(span.since), width = Math.max(this.xOf(span.until) - x, 1);

		return shape("rect", { class: kind, x, width, y: top, height: this.bottom - top });
	}

	/** @param {{range: Span|null, baseline: Span|null}} chosen */
	drawRanges({ range, baseline }) {
		const bands = [{ kind: "range", span: range }, { kind: "baseline", span: baseline }]
			.flatMap(({ kind, span }) =>
				span && overlap(span, this.span) ? [{ kind, ...span }] : [])
			.sort((a, b) => a.since - b.since);
		let { since } = this.span, labelEnd = 0;

		this.ranges.replaceChildren();
		if (!this.usage || !bands.length)
			return;
		for (const band of [...bands, { since: this.span.until, until: this.span.until }]) {
			if (since < band.since)
				this.ranges.append(this.box("veil", { since, until: band.since }));
			since = Math.max(since, band.until);
		}
		for (const band of bands) {
			const x = Math.max(this.xOf(band.since), labelEnd);
			const text = band.kind === "baseline" ? "Before" : baseline ? "After" : "";

			labelEnd = x + LABEL_WIDTH;
			this.ranges.append(
				this.box(`band ${band.kind}`, band),
				label(text, x, TOP - 6, "start", band.kind));
		}
	}

	/** @param {Span|null} span */
	drawCursor(span) {
		this.cursor.replaceChildren(...(span && this.usage ? [this.box("cursor", span)] : []));
	}
}
