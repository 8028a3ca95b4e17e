// The server's routes, which docs/history-page.md describes.
import { byId } from "../flame/dom.js";
import { END_OF_TIME, dateOf, minutesEastOfUtc } from "./time.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./time.js").Span} Span */
/** @typedef {Pick<State, "isWall"|"event"|"focus">} Source Which of the samples are meant. */
/** @typedef {{name: string, samples: number, cpu_s: number|null, throttled_s: number}} Cgroup */
/** @typedef {{peak_start?: number, peak_cpus?: number, peak_samples?: number}} Peaked */

/**
 * @typedef {object} Row
 * @property {number} start
 * @property {number} end
 * @property {number} duration_s
 * @property {number} lost
 * @property {(Cgroup & Peaked)[]} cgroups
 */

/**
 * @typedef {object} Timeline
 * @property {(Row & Peaked)[]} intervals
 * @property {string|null} event
 * @property {string[]} [other_events] Those that the range has too.
 * @property {number|null} history_start
 * @property {number|null} history_end
 * @property {string} warning
 */

/**
 * The server rounds both ends down to a second, and the last second of a history is not whole.
 * @type {(span: Span, prefix?: string) => string[][]}
 */
const fieldsOf = (span, prefix = "") => [
	[`${prefix}since`, dateOf(span.since).toISOString()],
	[`${prefix}until`, dateOf(Math.ceil(span.until)).toISOString()],
];

/** @type {(source: Source) => string[][]} */
const sourceFields = ({ isWall, event, focus }) => [
	["exact", "1"],
	...isWall ? [["wall", "1"]] : event ? [["event", event]] : [],
	...focus ? [["focus", focus]] : [],
];

export const NO_ANSWER = "The server does not answer; check that the agent still runs";
const UNAUTHORIZED = 401;
const PATIENCE_MS = 3000;

/** The watches whose question is overdue. One that ends must not take another's warning away. */
const stalled = new Set();

/** If the token is no longer good, a reload brings the form for it, and keeps the view. */
export async function askForTokenIfNeeded() {
	const reply = await fetch("./", { method: "HEAD" }).catch(() => null);

	if (reply?.status === UNAUTHORIZED)
		location.reload();
}

/**
 * A query may rightly take a minute, but a live server answers for its health at once. So while
 * one is under way this asks for that, and says when no answer comes. Returns what ends the watch.
 */
export function watchServer() {
	const watch = new AbortController();
	const check = async () => {
		const alarm = setTimeout(() => byId("stalled").hidden = !stalled.add(watch).size,
			PATIENCE_MS);

		await fetch("healthz", { method: "HEAD", signal: watch.signal }).catch(() => null);
		clearTimeout(alarm);
		stalled.delete(watch);
		byId("stalled").hidden = !stalled.size;
		if (!watch.signal.aborted)
			timer = setTimeout(check, PATIENCE_MS);
	};
	let timer = setTimeout(check, PATIENCE_MS);

	return () => {
		clearTimeout(timer);
		watch.abort();
	};
}

/**
 * Any failure is an Error with words for the user.
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function fetchWhole(url, signal) {
	const endWatch = watchServer();
	const fail = (/** @type {string} */ words) => Promise.reject(new Error(words));

	try {
		const reply = await fetch(url, { signal }).catch(() => fail(NO_ANSWER));
		const body = await reply.blob().catch(() => fail("The server broke off its answer"));
		const warning = new URLSearchParams(`w=${reply.headers.get("Stackfold-Warning") || ""}`);

		if (reply.status === UNAUTHORIZED)
			await askForTokenIfNeeded();
		// A proxy has a page of its own for a server that is gone.
		if (!reply.ok)
			await fail(body.type.startsWith("text/plain") ? await body.text() :
				`${NO_ANSWER} (status ${reply.status})`);
		return { body, warning: String(warning.get("w")) };
	} finally {
		endWatch();
	}
}

/**
 * @param {Source} source
 * @param {Span} span
 * @param {number} step
 * @param {AbortSignal} signal
 * @returns {Promise<Timeline>}
 */
export async function fetchTimeline(source, span, step, signal) {
	const fields = [...fieldsOf(span), ["step", `${step}s`], ...sourceFields(source)];
	const { body, warning } =
		await fetchWhole(`api/timeline?${new URLSearchParams(fields)}`, signal);
	const text = await body.text();

	if (signal.aborted)
		throw new Error("No longer wanted");
	return { ...JSON.parse(text), warning };
}

/**
 * What the history covers, or null if it is empty. A range in the future costs no file's reading,
 * and has the daemon asked for its open interval.
 * @param {Source} source
 * @param {AbortSignal} signal
 * @returns {Promise<Span|null>}
 */
export async function fetchExtent(source, signal) {
	const never = { since: END_OF_TIME, until: END_OF_TIME };
	const { history_start: since, history_end: until } =
		await fetchTimeline({ ...source, focus: "" }, never, 1, signal);

	return since === null || until === null ? null : { since, until };
}

/**
 * @param {State} state
 * @param {string} format
 */
export function profileUrl(state, format) {
	const { range, baseline, names } = state;

	return range ? `api/profile?${new URLSearchParams([
		["format", format],
		...fieldsOf(range),
		...(baseline ? fieldsOf(baseline, "baseline-") : []),
		...names.map(name => ["name", name]),
		...sourceFields(state),
		["utc-offset", String(minutesEastOfUtc(range.since))],
	])}` : "";
}
