// The call tree as flat arrays in preorder, so that a million nodes cost no objects.
import { UNWANTED, WANTED, groupFrames, judgeLanguages } from "./grouping.js";
import { ALL, findFrame, isDifference, kindOf, names, profile, wholeProfile } from "./profile.js";
import { STATES, isWall, neverRan, waits } from "./waiting.js";

/** @typedef {import("./state.js").State} State */

/** The parts of the state that the tree depends on. */
export const SHAPING = /** @type {const} */ ([
	"hide", "drop", "by", "only", "states", "no-idle", "time", "compare",
]);

/** @type {(keys: string[]) => Set<number>} */
const framesOf = keys => new Set(keys.map(findFrame).filter(frame => frame !== ALL));

/**
 * Node 0 is the root. A node's descendants follow it, up to its `end`. Two siblings may have the
 * same frame, once frames are hidden or grouped; boxes merge them.
 */
export class Stacks {
	/** @param {State} state */
	constructor(state) {
		const most = profile.frames.length;

		this.count = 1;
		this.frame = new Int32Array(most).fill(-1, 0, 1);
		this.parent = new Int32Array(most);
		this.end = new Int32Array(most);
		this.self = new Float64Array(most);
		this.selfBefore = new Float64Array(most);
		/** For each node of the profile, the one that has its samples; or -1 if none does. */
		this.nodeOf = new Int32Array(most).fill(-1);
		/** In a wall-clock profile, `self` for each state. */
		this.selfByState = isWall ? STATES.map(() => new Float64Array(most)) : [];
		/** The samples that 100% stands for. */
		this.whole = wholeProfile;
		this.copyNodes(state);
		/** For each frame, whether any node has it. */
		this.has = new Uint8Array(names.length);
		this.total = this.accumulate(this.self);
		this.totalBefore = profile.selfBefore ? this.accumulate(this.selfBefore) : this.selfBefore;
		this.totalByState = this.selfByState.map(values => this.accumulate(values));
		for (let node = this.count - 1; node >= 0; node--) {
			this.has[this.frame[node]] = 1;
			this.end[node] = this.end[node] || node + 1;
			this.end[this.parent[node]] = this.end[this.parent[node]] || this.end[node];
		}
	}

	/**
	 * The samples and callees of a frame that is left out go to its caller.
	 * @param {State} state
	 */
	copyNodes(state) {
		const { frames, depths } = profile;
		const grouped = groupFrames(state.by);
		const joinsCalls = grouped && state.by !== "function";
		const verdicts = judgeLanguages(state.only);
		const [hidden, dropped] = [state.hide, state.drop].map(framesOf);
		const path = [0]; // for each depth, the node that takes its samples; -1 if dropped
		const isWanted = [!verdicts]; // and whether the stack has a frame of a wanted language

		for (let i = 1; i < frames.length; i++) {
			const own = frames[i];
			const frame = grouped ? grouped[own] : own;
			let node = path[depths[i] - 1];
			const isLeftOut =
				(hidden.size && (hidden.has(own) || hidden.has(frame))) ||
				(verdicts && verdicts[own] === UNWANTED) ||
				(joinsCalls && frame !== own && frame === this.frame[node]);

			if (dropped.size && (dropped.has(own) || dropped.has(frame))) {
				node = -1;
			} else if (node >= 0 && !isLeftOut) {
				this.frame[this.count] = frame;
				this.parent[this.count] = node;
				node = this.count++;
			}
			path[depths[i]] = node;
			isWanted[depths[i]] = isWanted[depths[i] - 1] || verdicts?.[own] === WANTED;
			this.copySamples(i, isWanted[depths[i]] ? node : -1, state);
		}
		this.copySamples(0, isWanted[0] ? 0 : -1, state);
	}

	/**
	 * @param {number} from A node of the profile.
	 * @param {number} node Or -1 for none.
	 * @param {State} state
	 */
	copySamples(from, node, state) {
		const { frames, self, selfBefore } = profile;
		const { states } = state;

		if (isWall) {
			const index = waits.get(frames[from]) || 0;

			if (state["no-idle"] && neverRan[from]) {
				if (!isDifference) this.whole -= self[from];
				return;
			}
			if (node < 0 || (states.length && !states.includes(STATES[index].id))) return;
			this.selfByState[index][node] += self[from];
		}
		if (node < 0) return;
		this.nodeOf[from] = node;
		this.self[node] += self[from];
		this.selfBefore[node] += selfBefore ? selfBefore[from] : 0;
	}

	/**
	 * Each node's value plus those of its descendants.
	 * @param {Float64Array} values
	 */
	accumulate(values) {
		const sums = values.slice();

		for (let node = this.count - 1; node > 0; node--) sums[this.parent[node]] += sums[node];
		return sums;
	}

	/**
	 * The nodes of a frame that are not below another, so that recursion counts once.
	 * @param {number} frame
	 */
	outermost(frame) {
		const nodes = [];

		for (let node = 1; node < this.count; node++) {
			if (this.frame[node] === frame) {
				nodes.push(node);
				node = this.end[node] - 1;
			}
		}
		return nodes;
	}

	/**
	 * For each node, the nearest of a frame among itself and its callers, or 0.
	 * @param {number} frame
	 */
	innermost(frame) {
		const nearest = new Int32Array(this.count);

		for (let node = 1; node < this.count; node++)
			nearest[node] = this.frame[node] === frame ? node : nearest[this.parent[node]];
		return nearest;
	}

	/**
	 * The frame whose self time a node's samples are. Every wait ends in the same few frames of the
	 * kernel, so it is that of the function that went into the kernel.
	 * @param {number} node
	 */
	answerableFrame(node) {
		let at = node;

		if (waits.has(this.frame[node]))
			do at = this.parent[at];
			while (kindOf(this.frame[at]).id === "kernel");
		return kindOf(this.frame[at]).id === "group" ? this.frame[node] : this.frame[at];
	}

	/**
	 * Self and total for each frame.
	 * @param {Float64Array} values `self` or `selfBefore`.
	 * @param {Uint8Array} chosen For each node, whether the stack that ends there counts.
	 */
	sumByFrame(values, chosen) {
		const own = values.map((value, node) => value * chosen[node]);
		const sums = this.accumulate(own);
		const self = new Float64Array(names.length);
		const total = new Float64Array(names.length);
		const countedUntil = new Int32Array(names.length);

		for (let node = 1; node < this.count; node++) {
			const frame = this.frame[node];

			self[isWall ? this.answerableFrame(node) : frame] += own[node];
			if (node >= countedUntil[frame]) {
				total[frame] += sums[node];
				countedUntil[frame] = this.end[node];
			}
		}
		return { self, total };
	}
}
