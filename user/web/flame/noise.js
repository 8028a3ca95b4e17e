// Whether a change is more than sampling noise. profile/noise.c does the same, and has the reasons.
import { details, profile } from "./profile.js";

/** Absent where the counts are no samples. */
export const noiseInUse = () => details.difference?.noise;

/**
 * The G statistic of two counts, if `ratio` is that of after to before when nothing changes.
 * @type {(after: number, before: number, ratio: number) => number}
 */
const surprise = (after, before, ratio) => {
	const mean = (after + before) / (1 + ratio);
	/** @type {(count: number, expected: number) => number} */
	const term = (count, expected) => (count > 0 ? count * Math.log(count / expected) : 0);

	return 2 * (term(after, mean * ratio) + term(before, mean));
};

/**
 * Both are samples as they were taken, not scaled.
 * @param {number} after
 * @param {number} before
 */
export function isNoise(after, before) {
	const noise = noiseInUse();

	if (!noise) return false;
	const { scale } = profile;

	if (Math.abs(after - before * scale) < noise.burst) return true;
	/** @type {(ratio: number, more?: number) => number} */
	const against = (ratio, more = 0) =>
		(after > before * ratio ? 1 : -1) * (surprise(after, before, ratio) + more);
	const whole = noise.after / noise.before;
	const inShare = against(whole, surprise(noise.after - after, noise.before - before, whole));

	if (noise.byShares) return Math.abs(inShare) < noise.threshold;
	const edge = Math.min(Math.max(whole, scale / noise.drift), scale * noise.drift);
	const inBasis = against(scale);
	const pastDrift = edge === whole ? inShare : against(edge);

	return (
		inBasis * pastDrift <= 0 ||
		Math.min(Math.abs(inBasis), Math.abs(pastDrift)) < noise.threshold
	);
}
