// Adding numbers up, and writing them as people read them.

/** @param {number} count */
export function formatCount(count) {
	if (count < 1000 && Math.round(count * 100) % 100) return count.toFixed(2);
	return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
	const percent = whole ? (100 * part) / whole : 0;

	return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * @param {number} change
 * @param {number} whole
 */
export function formatChange(change, whole) {
	const sign = change > 0 ? "+" : change < 0 ? "−" : "";

	return sign + formatShare(Math.abs(change), whole).replace("<0.01", "0.00");
}

/** @param {number} ns */
export function formatTime(ns) {
	/** @type {[number, string][]} */
	const units = [
		[3600e9, "h"],
		[60e9, "min"],
		[1e9, "s"],
		[1e6, "ms"],
	];
	const [size, unit] = units.find(([least]) => ns >= least) || [1e3, "µs"];

	return ns ? `${Number((ns / size).toPrecision(3))} ${unit}` : "0 s";
}

/** @param {Iterable<number>} counts */
export function sumOf(counts) {
	let sum = 0;

	for (const count of counts) sum += count;
	return sum;
}
