// The usage in the chosen ranges. The chart's will not do: its steps grow with the zoom, and may
// reach far beyond a range.
import { byId } from "../flame/dom.js";
import { fetchTimeline } from "./api.js";
import { lengthOf, roundStep } from "./time.js";
import { Usage } from "./usage.js";

const SIDES = /** @type {const} */ (["range", "baseline"]);

export class Figures {
	/** @param {() => void} onArrival */
	constructor(onArrival) {
		this.onArrival = onArrival;
		/** @type {Usage|null} Null until it has come, and if it cannot be had. */
		this.range = null;
		/** @type {Usage|null} */
		this.baseline = null;
		this.asked = "";
		this.hasFailed = false;
		this.fetching = new AbortController();
	}

	/** If the figures could not be had, the next call of follow() asks again. */
	forgetFailure() {
		if (this.hasFailed)
			this.asked = "";
	}

	/** @param {import("./state.js").State} state */
	async follow(state) {
		const { range, baseline, isWall, event, focus } = state;
		const asked = JSON.stringify([range, baseline, isWall, event, focus]);

		if (asked === this.asked)
			return;
		this.asked = asked;
		this.hasFailed = false;
		this.range = this.baseline = null;
		this.fetching.abort();
		const { signal } = this.fetching = new AbortController();

		byId("names").setAttribute("aria-busy", String(Boolean(state.range)));
		if (!state.range)
			return;
		// The flame graph asks for the same intervals, and tells the user of a failure.
		const usages = await Promise.all(SIDES.map(side => state[side]).map(span => span &&
			fetchTimeline(state, span, roundStep(lengthOf(span)), signal)
				.then(timeline => new Usage(timeline, span), () => null)));

		if (signal.aborted)
			return;
		[this.range, this.baseline] = usages;
		this.hasFailed = SIDES.some(side => state[side] && !this[side]);
		byId("names").setAttribute("aria-busy", "false");
		this.onArrival();
	}
}
