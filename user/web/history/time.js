// Ranges of time, in Unix seconds, and how they read in the browser's zone.

/** @typedef {{since: number, until: number}} Span */

export const END_OF_TIME = 2 ** 33;
const MINUTE = 60, HOUR = 3600, DAY = 86400;
const ROUND_STEPS = [
	1, 2, 5, 10, 15, 30,
	...[1, 2, 5, 10, 15, 30].map(count => count * MINUTE),
	...[1, 2, 3, 6, 12].map(count => count * HOUR),
];

/** @param {number} least */
export function roundStep(least) {
	return ROUND_STEPS.find(step => step >= least) || Math.ceil(least / DAY) * DAY;
}

/** @param {Span} span */
export function lengthOf(span) {
	return span.until - span.since;
}

/** @type {(a: Span, b: Span) => boolean} */
export const overlap = (a, b) => a.since < b.until && b.since < a.until;

/** @type {(a: Span, b: Span) => Span} */
export const join = (a, b) => ({
	since: Math.min(a.since, b.since),
	until: Math.max(a.until, b.until),
});

/** @param {number} time */
export function dateOf(time) {
	return new Date(Math.round(time * 1000));
}

/** @param {number} time */
export function minutesEastOfUtc(time) {
	return -dateOf(time).getTimezoneOffset();
}

/** @param {number} time */
function formatDay(time) {
	return dateOf(time).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** @type {(time: number, withSeconds: boolean) => string} */
const formatClock = (time, withSeconds) =>
	dateOf(time).toTimeString().slice(0, withSeconds ? 8 : 5);

/** @param {number} time */
export function formatSecond(time) {
	return formatClock(time, true);
}

/** @param {Span} span */
export function formatSpan({ since, until }) {
	const withSeconds = since % MINUTE >= 1 || until % MINUTE >= 1 || until - since < MINUTE;
	const lastDay = formatDay(until) === formatDay(since) ? "" : `${formatDay(until)}, `;

	return `${formatDay(since)}, ${formatClock(since, withSeconds)} – ` +
		lastDay + formatClock(until, withSeconds);
}

/**
 * As the agent writes a time, such as 2026-03-01 04:40:00 +0100.
 * @param {number} time
 */
export function formatMoment(time) {
	const east = minutesEastOfUtc(time);
	const local = dateOf(time + east * MINUTE).toISOString().slice(0, 19).replace("T", " ");
	const offset = dateOf(Math.abs(east) * MINUTE).toISOString().slice(11, 16).replace(":", "");

	return `${local} ${!east ? "UTC" : (east < 0 ? "-" : "+") + offset}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
	const [size, unit] = seconds >= 2 * DAY ? [DAY, "d"] :
		seconds >= 2 * HOUR ? [HOUR, "h"] :
		seconds >= 2 * MINUTE ? [MINUTE, "min"] : [1, "s"];

	return `${Number((seconds / size).toFixed(1))} ${unit}`;
}

/**
 * At round local times. Midnight shows its date.
 * @param {Span} span
 * @param {number} most
 */
export function ticksOf(span, most) {
	const step = roundStep(lengthOf(span) / most);
	const ticks = [];
	const first = Math.ceil((span.since + minutesEastOfUtc(span.since) * MINUTE) / step) * step;

	for (let local = first; ; local += step) {
		const time = local - minutesEastOfUtc(local - minutesEastOfUtc(local) * MINUTE) * MINUTE;

		if (time > span.until)
			return ticks;
		const text = local % DAY ? formatClock(time, step < MINUTE) : formatDay(time);

		ticks.push({ time, text });
	}
}
