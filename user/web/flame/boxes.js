// The tree that is drawn. A box finds its children only when asked: a whole inverted tree can be
// a hundred times the size of the profile.
import { ALL, findFrame, keyOf } from "./profile.js";
import { NEVER_RAN } from "./waiting.js";

/** @typedef {import("./stacks.js").Stacks} Stacks */

/**
 * @typedef {object} Shape What all boxes of a tree share.
 * @property {Stacks} stacks
 * @property {boolean} isInverted An origin then brings its own stack alone, and not those below it.
 */

export class Box {
	/**
	 * @param {Shape} shape
	 * @param {Box|null} parent
	 * @param {number} frame
	 */
	constructor(shape, parent, frame) {
		this.shape = shape;
		this.parent = parent;
		this.frame = frame;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {boolean} Whether it lies on the frame of the threads that never ran. */
		this.isIdle = !shape.isInverted && !!parent && (parent.isIdle || frame === NEVER_RAN);
		this.samples = 0;
		this.before = 0;
		/** @type {number[]} The nodes that it merges. */
		this.nodes = [];
		/** For each of those, the node that its samples come from: a callee, if inverted. */
		this.origins = shape.isInverted ? [] : this.nodes;
		/** @type {Box[]|null} */
		this.found = null;
		/** @type {number[]|null} */
		this.split = null;
	}

	/**
	 * @param {number} node
	 * @param {number} origin
	 */
	add(node, origin) {
		const { stacks, isInverted } = this.shape;

		this.nodes.push(node);
		if (isInverted) this.origins.push(origin);
		this.samples += (isInverted ? stacks.self : stacks.total)[origin];
		this.before += (isInverted ? stacks.selfBefore : stacks.totalBefore)[origin];
	}

	/** In the order of their names. */
	children() {
		return this.found || (this.found = this.findChildren());
	}

	findChildren() {
		const { stacks, isInverted } = this.shape;
		/** @type {Map<number, Box>} */
		const byFrame = new Map();
		/** @type {(node: number, origin: number) => void} */
		const addToChild = (node, origin) => {
			let child = byFrame.get(stacks.frame[node]);

			if (!child)
				byFrame.set(
					stacks.frame[node],
					(child = new Box(this.shape, this, stacks.frame[node])),
				);
			child.add(node, origin);
		};

		this.nodes.forEach((node, i) => {
			if (isInverted) {
				const next = this.frame === ALL ? node : stacks.parent[node];

				if (next) addToChild(next, this.origins[i]);
			} else {
				for (let next = node + 1; next < stacks.end[node]; next = stacks.end[next])
					addToChild(next, next);
			}
		});
		return [...byFrame.values()].sort((a, b) => a.frame - b.frame);
	}

	/** The samples that end in this very frame. */
	selfSamples() {
		const { stacks, isInverted } = this.shape;

		if (this.frame === ALL) return stacks.self[0];
		return this.nodes.reduce(
			(sum, node, i) =>
				sum + (isInverted && node !== this.origins[i] ? 0 : stacks.self[node]),
			0,
		);
	}

	/** In a wall-clock profile, its samples in each state. */
	byState() {
		const { stacks, isInverted } = this.shape;

		this.split =
			this.split ||
			(isInverted ? stacks.selfByState : stacks.totalByState).map(values =>
				this.origins.reduce((sum, origin) => sum + values[origin], 0),
			);
		return this.split;
	}

	/** For each node, whether the stack that ends there is part of this box. */
	chosenStacks() {
		const { stacks, isInverted } = this.shape;
		const chosen = new Uint8Array(stacks.self.length);

		for (const origin of this.origins)
			chosen.fill(1, origin, isInverted ? origin + 1 : stacks.end[origin]);
		return chosen;
	}

	/** @param {Box} other */
	isWithin(other) {
		let box = /** @type {Box} */ (this);

		while (box.parent && box.depth > other.depth) box = box.parent;
		return box === other;
	}

	/** The keys of the frames that lead here from the root. */
	path() {
		const keys = [];

		for (let box = /** @type {Box} */ (this); box.parent; box = box.parent)
			keys.push(keyOf(box.frame));
		return keys.reverse();
	}

	/**
	 * Follows a path as far as it exists.
	 * @param {string[]} keys
	 */
	descend(keys) {
		let box = /** @type {Box} */ (this);

		for (const key of keys) {
			const child = box.children().find(each => keyOf(each.frame) === key);

			if (!child) break;
			box = child;
		}
		return box;
	}

	/**
	 * Follows the path of a box of another tree as far as it exists, stepping over the frames that
	 * have come back. Where those split the box in several, the widest stands for it.
	 * @param {number[]} frames The path, without the frames that have gone.
	 * @param {(frame: number) => boolean} isNew Whether the other tree lacked it.
	 */
	findAgain(frames, isNew) {
		const todo = [{ box: /** @type {Box} */ (this), done: 0 }];
		const weigh = (/** @type {Box} */ box) => box.samples + box.before;
		let best = todo[0];

		for (let step; (step = todo.pop()); ) {
			const { box, done } = step;

			if ((done - best.done || weigh(box) - weigh(best.box)) > 0) best = step;
			for (const child of done < frames.length ? box.children() : []) {
				if (child.frame === frames[done]) todo.push({ box: child, done: done + 1 });
				else if (isNew(child.frame)) todo.push({ box: child, done });
			}
		}
		return best.box;
	}
}

/**
 * A stack may hold the focused frame more than once. Its callees begin at the outermost, and its
 * callers at the innermost, so that either view has every one of them and counts a sample once.
 * @param {Stacks} stacks
 * @param {boolean} isInverted
 * @param {string} focus The key of the frame whose callers or callees are wanted, or "".
 */
export function rootBox(stacks, isInverted, focus) {
	const frame = focus ? findFrame(focus) : ALL;
	const root = new Box({ stacks, isInverted }, null, frame);

	if (!isInverted) {
		for (const node of frame === ALL ? [0] : stacks.outermost(frame)) root.add(node, node);
		return root;
	}
	const innermost = frame === ALL ? null : stacks.innermost(frame);

	for (let node = 0; node < stacks.count; node++)
		if ((stacks.self[node] || stacks.selfBefore[node]) && (!innermost || innermost[node]))
			root.add(innermost ? innermost[node] : node, node);
	return root;
}
