// The strip of samples over time. It is SVG, so that the theme colours it.
import { byId, element, showBeside, showPressed } from "./dom.js";
import { formatCount, formatShare, sumOf } from "./numbers.js";
import { isDifference, profile } from "./profile.js";
import { NR_SLOTS, hasRest, msOfEdge, readPart, sumBySlot, times } from "./times.js";

/** @typedef {import("./times.js").Part} Part */

const LEAST_BAR_WIDTH = 2;
const LEAST_TICK_GAP = 70;
/** In percent of the strip's height, so that one sample of a match can be seen. */
const LEAST_MATCH_HEIGHT = 12;
/** It is 1 if a slot is longer than a second. */
const SLOTS_IN_SECOND = Math.ceil(1000 / times.stepMs);
const ROUND_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];

/**
 * The shortest round time that is at least so long.
 * @param {number} ms
 */
export function roundMs(ms) {
	const DAY_MS = 86400e3;

	return 1000 * (ROUND_SECONDS.find(s => s * 1000 >= ms) || 0) || Math.ceil(ms / DAY_MS) * DAY_MS;
}

/**
 * As `12.5 s`, or in a long capture as `3:05` or `1:00:30.5`.
 * @param {number} ms
 */
function formatOffset(ms) {
	const tenths = Math.round(ms / 100);
	const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
	const pad = (/** @type {number} */ number) => (number < 10 ? `0${number}` : number);

	if (times.spanMs < 120e3) return `${tenths / 10} s`;
	return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad((tenths % 600) / 10)}`;
}

/** @param {number} rate Samples for each millisecond. */
function formatRate(rate) {
	if (!profile.sampleNs) return `${formatCount(Math.round(rate * 1000))} samples/s`;
	return `${((rate * profile.sampleNs) / 1e6).toFixed(2)} ${times.isWall ? "threads" : "CPUs"}`;
}

/** @type {(bySlot: Float64Array, part: Part) => number} */
const samplesIn = (bySlot, { from, to }) => sumOf(bySlot.subarray(from, to));

/** @type {(bySlot: Float64Array, part: Part) => number} */
const rateIn = (bySlot, part) =>
	samplesIn(bySlot, part) / (msOfEdge(part.to) - msOfEdge(part.from));

/**
 * What a bar stands for: its busiest second, so that a long capture does not average a spike away.
 * @param {Float64Array} bySlot
 * @param {Part} bar
 */
function busiestIn(bySlot, bar) {
	const secondAt = (/** @type {number} */ from) => ({
		from,
		to: Math.min(from + SLOTS_IN_SECOND, bar.to),
	});
	let busiest = secondAt(bar.from);

	for (let from = busiest.to; from < bar.to; from += SLOTS_IN_SECOND) {
		const second = secondAt(from);

		if (samplesIn(bySlot, second) > samplesIn(bySlot, busiest)) busiest = second;
	}
	return busiest;
}

/** @type {(bySlot: Float64Array, bar: Part) => number} */
const rateOfBar = (bySlot, bar) => rateIn(bySlot, busiestIn(bySlot, bar));

/** @type {(slot: number) => number} */
const percentOfEdge = slot => (100 * msOfEdge(slot)) / times.spanMs;

export class Strip {
	constructor() {
		this.area = byId("strip");
		this.samples = new Float64Array(0);
		/** @type {Float64Array|null} */
		this.matched = null;
		this.slotsInBar = 1;
	}

	/**
	 * The strip has the stacks that the filters leave, of all time.
	 * @param {import("./stacks.js").Stacks} stacks
	 * @param {import("./search.js").Search|null} search
	 */
	count({ nodeOf }, search) {
		this.samples = sumBySlot(node => nodeOf[node] >= 0);
		this.matched = search && sumBySlot(node => search.inCallers[nodeOf[node]] === 1);
	}

	/** @param {number} slot */
	barAt(slot) {
		const from = slot - (slot % this.slotsInBar);

		return { from, to: Math.min(from + this.slotsInBar, NR_SLOTS) };
	}

	/**
	 * What pointing at a slot means: the busiest second of its bar, for the matches if it has any.
	 * @param {number} slot
	 */
	momentAt(slot) {
		const { matched, samples } = this;
		const bar = this.barAt(slot);

		return busiestIn(matched && samplesIn(matched, bar) ? matched : samples, bar);
	}

	draw() {
		const width = this.area.clientWidth || 1;
		const bars = [];
		const least = Math.ceil((NR_SLOTS * LEAST_BAR_WIDTH) / width);
		const unit = Math.min(least, SLOTS_IN_SECOND); // a long bar has whole seconds

		this.slotsInBar = Math.ceil(least / unit) * unit;
		for (let slot = 0; slot < NR_SLOTS; slot += this.slotsInBar) bars.push(this.barAt(slot));
		const peak = Math.max(...bars.map(bar => rateOfBar(this.samples, bar)));

		drawBars("strip-samples", bars, this.samples, peak, 2);
		drawBars("strip-matches", bars, this.matched, peak, LEAST_MATCH_HEIGHT);
		byId("strip-peak").textContent =
			`up to ${formatRate(peak)}${least > unit ? " (each bar shows its peak)" : ""}`;
		drawTicks(width);
	}

	/** @param {Part} part */
	describe(part) {
		const [from, to] = [part.from, part.to].map(edge => formatOffset(msOfEdge(edge)));
		const samples = samplesIn(this.samples, part);
		const figures = [
			formatRate(rateIn(this.samples, part)),
			`${formatCount(samples)} sample${samples === 1 ? "" : "s"}`,
		];

		if (this.matched)
			figures.push(`${formatShare(samplesIn(this.matched, part), samples)} matched`);
		return [
			element("b", "", `${from} to ${to}`),
			element("span", "muted", ` ${figures.join(" · ")}`),
		];
	}

	/** @param {Part|null} part */
	mark(part) {
		byId("strip-part").hidden = !part;
		byId("time-hint").hidden = Boolean(part);
		byId("time-part").replaceChildren(...(part ? this.describe(part) : []));
		if (!part) return;
		byId("strip-part").style.left = `${percentOfEdge(part.from)}%`;
		byId("strip-part").style.right = `${100 - percentOfEdge(part.to)}%`;
	}

	/**
	 * @param {number} slot
	 * @param {MouseEvent} event
	 */
	showBar(slot, event) {
		byId("tooltip").replaceChildren(...this.describe(this.momentAt(slot)));
		showBeside(byId("tooltip"), event.clientX, this.area.getBoundingClientRect().bottom, 18);
	}

	/** @param {import("./state.js").State} state */
	show(state) {
		const part = readPart(state.time);

		if (!NR_SLOTS) return;
		const noun = times.isWall ? "Threads" : profile.sampleNs ? "CPU" : "Samples";

		byId("time").hidden = false;
		byId("time-title").textContent = `${noun} over time`;
		byId("toggle-compare").hidden = byId("all-time").hidden = !part;
		byId("toggle-compare").toggleAttribute("disabled", !hasRest(part));
		showPressed(byId("toggle-compare"), isDifference);
		this.area.classList.toggle("searched", Boolean(this.matched));
		this.area.classList.toggle("compared", isDifference);
		this.mark(part);
		this.draw();
	}
}

/**
 * One outline for all, in a space of 100 by 100.
 * @param {string} id
 * @param {Part[]} bars
 * @param {Float64Array|null} bySlot
 * @param {number} peak
 * @param {number} leastHeight Of a bar that has any samples.
 */
function drawBars(id, bars, bySlot, peak, leastHeight) {
	const steps = bars.map(bar => {
		const rate = bySlot ? rateOfBar(bySlot, bar) : 0;
		const height = rate && Math.max((100 * rate) / peak, leastHeight);

		return `V${(100 - height).toFixed(1)}H${percentOfEdge(bar.to).toFixed(3)}`;
	});

	byId(id).setAttribute("d", bySlot ? `M0 100${steps.join("")}V100Z` : "");
}

/** @param {number} width In pixels. */
function drawTicks(width) {
	const msPerPixel = times.spanMs / width;
	const gapMs = roundMs(LEAST_TICK_GAP * msPerPixel);
	const ticks = [];

	for (let ms = 0; ms < times.spanMs - (LEAST_TICK_GAP / 2) * msPerPixel; ms += gapMs) {
		const tick = element("span", "", formatOffset(ms));

		tick.style.left = `${(100 * ms) / times.spanMs}%`;
		ticks.push(tick);
	}
	byId("strip-ticks").replaceChildren(...ticks);
}
