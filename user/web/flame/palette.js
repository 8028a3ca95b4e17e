// The colours of frames, from theme.css. render/flame_style.c does the same for SVG.
import { isNoise, noiseInUse } from "./noise.js";
import { ALL, changeOf, isDifference, kindOf, nameOf, profile } from "./profile.js";
import { STATES, isWall } from "./waiting.js";

/** @typedef {"kind"|"state"|"change"|"real change"} Look What colours stand for. */

/** How much of its colour a change keeps if it is within noise. */
const NOISE_COLOUR = 0.15;

/**
 * @param {import("./state.js").State} state
 * @returns {Look}
 */
export function lookOf(state) {
	if (isDifference) return noiseInUse() && !state.noise ? "real change" : "change";
	return isWall && !state.kinds ? "state" : "kind";
}

/** @type {(box: import("./boxes.js").Box, look: Look) => boolean} */
export const fadesAsNoise = ({ frame, samples, before }, look) =>
	look === "real change" && frame !== ALL && isNoise(samples, before);

/**
 * From 0 to 1, by the FNV-1a hash of the name's UTF-8.
 * @param {string} name
 */
function shadeOf(name) {
	const bytes = unescape(encodeURIComponent(name));
	let hash = 0x811c9dc5;

	for (let i = 0; i < bytes.length; i++) hash = Math.imul(hash ^ bytes.charCodeAt(i), 0x01000193);
	return ((hash >>> 8) & 0xff) / 255;
}

/** Make a new one when the theme changes. */
export class Palette {
	constructor() {
		this.style = getComputedStyle(document.documentElement);
		/** @type {Map<string, string>} */
		this.known = new Map();
	}

	/** @param {string} name */
	get(name) {
		const colour = this.known.get(name) || this.style.getPropertyValue(`--${name}`).trim();

		this.known.set(name, colour);
		return colour;
	}

	/**
	 * @param {string} from
	 * @param {string} to
	 * @param {number} share Of the way from the first to the second.
	 */
	mix(from, to, share) {
		const channels = [1, 3, 5].map(at => {
			const [a, b] = [from, to].map(name => parseInt(this.get(name).slice(at, at + 2), 16));

			return Math.round(a + (b - a) * share);
		});

		return `rgb(${channels.join()})`;
	}

	/**
	 * @param {import("./boxes.js").Box} box
	 * @param {Look} look
	 */
	fillOf(box, look) {
		const { frame, samples, before } = box;
		const { id } = kindOf(frame);

		if (look === "kind") return this.mix(`${id}-a`, `${id}-b`, shadeOf(nameOf(frame)));
		if (look === "state") {
			const split = box.byState();
			const most = STATES[split.indexOf(Math.max(...split))];
			const paleness = box.isIdle ? 0.6 : 0.1;

			return this.mix(`state-${most.id}`, "page", paleness + 0.15 * shadeOf(nameOf(frame)));
		}
		const change = changeOf(samples, before) / Math.max(samples, before * profile.scale);
		// Doubling or halving is already three quarters of the way to the full colour.
		const depth = 1 - (1 - Math.abs(change)) ** 2;

		return this.mix(
			"same",
			change > 0 ? "grew" : "shrank",
			depth * (fadesAsNoise(box, look) ? NOISE_COLOUR : 1),
		);
	}
}
