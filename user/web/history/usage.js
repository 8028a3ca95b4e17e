// A timeline, as the chart and the list need it.
import { overlap } from "./time.js";

/** @typedef {import("./time.js").Span} Span */

/** @typedef {{time: number, rate: number}} Peak The busiest second of some time. */

/**
 * @typedef {object} Load
 * @property {number} rate CPUs or threads, or for an event that is no clock, samples a second.
 * @property {number} throttled Seconds held back, for each second.
 * @property {Peak|null} [peak]
 */

/**
 * @typedef {Span & {seconds: number, lost: number, peak: Peak|null, loads: Map<string, Load>}} Step
 */

const NR_COLOURS = 8;
export const REST = "rest";

/** @param {number} rate */
export function formatRate(rate) {
	return rate > 0 && rate < 0.005 ? "<0.01" : rate.toFixed(rate >= 100 ? 0 : rate >= 10 ? 1 : 2);
}

/** @param {number} share */
export function formatThrottled(share) {
	return `${share < 0.005 ? "<1" : Math.round(share * 100)}% throttled`;
}

/** @param {Pick<Step, "loads">} step */
export function totalOf(step) {
	return [...step.loads.values()].reduce((sum, load) => sum + load.rate, 0);
}

/** @param {Map<string, Load>} loads */
export function busiestFirst(loads) {
	return [...loads].sort((a, b) => b[1].rate - a[1].rate);
}

/**
 * Null if there are no samples, or their seconds were not kept. A step of one second is its peak.
 * @type {(peaked: import("./api.js").Peaked, row: import("./api.js").Row, amount: number) =>
 *     Peak|null}
 */
function readPeak({ peak_start: time, peak_cpus: cpus, peak_samples: samples }, row, amount) {
	if (time !== undefined)
		return { time, rate: Number(cpus ?? samples) };
	return amount && row.end <= Math.floor(row.start) + 1 ?
		{ time: Math.floor(row.start), rate: amount } : null;
}

/**
 * Of all containers together, or of whichever of those picked was the busiest.
 * @param {Step[]} steps
 * @param {string[]} picked
 */
export function peakOf(steps, picked) {
	return steps
		.flatMap(step => picked.length ? picked.map(name => step.loads.get(name)?.peak) : step.peak)
		.reduce((most, peak) => peak && peak.rate > (most?.rate || 0) ? peak : most, null) || null;
}

export class Usage {
	/**
	 * @param {import("./api.js").Timeline} timeline
	 * @param {Span} span What was asked for.
	 */
	constructor({ intervals, event, other_events: others = [] }, span) {
		const isClock = intervals.every(row => row.cgroups.every(each => each.cpu_s !== null));
		/** @param {import("./api.js").Cgroup} cgroup */
		const amountOf = cgroup => isClock ? Number(cgroup.cpu_s) : cgroup.samples;

		this.span = span;
		this.event = event || "";
		this.events = [...others, ...event ? [event] : []].sort();
		this.unit = event === "wall" ? "Threads" : isClock ? "CPUs" : "Samples/s";
		this.title = isClock ? this.unit : `Samples of ${event} a second`;
		/** @type {Step[]} */
		this.steps = intervals.filter(row => row.duration_s > 0).map(row => ({
			since: row.start,
			until: row.end,
			seconds: row.duration_s,
			lost: row.lost,
			peak: readPeak(row, row, row.cgroups.reduce((sum, each) => sum + amountOf(each), 0)),
			loads: new Map(row.cgroups.map(each => [each.name, {
				rate: amountOf(each) / row.duration_s,
				throttled: each.throttled_s / row.duration_s,
				peak: readPeak(each, row, amountOf(each)),
			}])),
		}));
		this.names = busiestFirst(this.average()).map(([name]) => name);
	}

	/** @param {Span} span */
	stepsIn(span) {
		return this.steps.filter(step => overlap(step, span));
	}

	/**
	 * Over the time that was sampled, so a gap lowers nothing. It takes whole steps.
	 * @param {Span} [span] All of them, if there is none.
	 */
	average(span) {
		const steps = span ? this.stepsIn(span) : this.steps;
		const seconds = steps.reduce((sum, step) => sum + step.seconds, 0);
		/** @type {Map<string, Load>} */
		const sums = new Map();

		for (const step of steps) {
			for (const [name, load] of step.loads) {
				const sum = sums.get(name) || { rate: 0, throttled: 0 };

				sum.rate += load.rate * step.seconds / seconds;
				sum.throttled += load.throttled * step.seconds / seconds;
				sums.set(name, sum);
			}
		}
		return sums;
	}

	/**
	 * The CSS classes of the names that have a colour, from the bottom of the chart: those that are
	 * picked, or else the busiest. A pick leaves each of the busiest its colour.
	 * @param {string[]} picked
	 */
	colours(picked) {
		const busiest = this.names.slice(0, NR_COLOURS);
		const spare = [...Array(NR_COLOURS).keys()].filter(i => !picked.includes(busiest[i]));

		return new Map((picked.length ? picked : busiest).map(name => {
			const index = busiest.includes(name) ? busiest.indexOf(name) : spare.pop();

			return [name, index === undefined ? REST : `s${index}`];
		}));
	}
}
