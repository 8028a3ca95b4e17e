// The flame graph's frame. It keeps its own state in its own fragment.
import { byId, element } from "../flame/dom.js";
import { NO_ANSWER, askForTokenIfNeeded, watchServer } from "./api.js";
import { formatMoment } from "./time.js";

/**
 * @typedef {Event & {navigationType: string, hashChange: boolean, destination: {url: string}}}
 * Navigation
 */

/** @typedef {[string, () => void]} Action A button's text, and what it does. */

const PLAIN_VIEW = "all"; // the flame graph's word for an empty fragment

/** @param {{hash: string}} url */
function fragmentOf({ hash }) {
	return hash === `#${PLAIN_VIEW}` ? "" : hash.slice(1);
}

/**
 * Says why a part of the page is empty, or with no title takes that away.
 * @param {string} id
 * @param {...Action} actions
 */
export function showNote(id, title = "", text = "", ...actions) {
	const buttons = actions.map(([label, onclick]) =>
		Object.assign(element("button", "", label), { onclick }));

	byId(id).hidden = !title;
	byId(id).replaceChildren(element("h2", "", title),
		element("p", "", text.replace(/^./, first => first.toUpperCase())),
		element("div", "actions", ...buttons));
}

/**
 * The server is told one offset from UTC, but two ranges may lie on either side of a change.
 * @param {Document} page
 */
function showLocalTimes(page) {
	for (const time of page.querySelectorAll("time"))
		time.textContent = formatMoment(Date.parse(time.dateTime) / 1000);
}

export class Viewer {
	/**
	 * @param {(fragment: string, isStep: boolean) => void} onFragment
	 * @param {() => void} onRetry What else failed for the same cause can be tried again too.
	 */
	constructor(onFragment, onRetry) {
		this.onRetry = onRetry;
		this.onFragment = onFragment;
		this.holder = byId("viewer");
		this.url = this.fragment = "";
		/** @type {HTMLIFrameElement|null} */
		this.shown = null;
		/** @type {HTMLIFrameElement|null} */
		this.loading = null;
		this.endWatch = () => {};
	}

	/**
	 * @param {string} url Empty for none.
	 * @param {string} fragment
	 */
	show(url, fragment) {
		const isNew = url !== this.url;

		this.url = url;
		this.fragment = fragment;
		this.holder.classList.toggle("filled", Boolean(url));
		if (isNew)
			this.load();
		else if (!this.loading)
			this.passFragment();
	}

	passFragment() {
		const inner = this.shown?.contentWindow?.location;

		if (inner && fragmentOf(inner) !== this.fragment)
			inner.replace(new URL(`#${this.fragment || PLAIN_VIEW}`, inner.href));
	}

	/** A new frame adds no step to Back, and to remove one that is loading ends its query. */
	load() {
		this.endWatch();
		this.loading?.remove();
		this.loading = null;
		this.holder.setAttribute("aria-busy", String(Boolean(this.url)));
		showNote("viewer-note", this.url && "Reading the history…");
		if (!this.url) {
			this.replace(null);
			return;
		}
		const frame = document.createElement("iframe");

		frame.title = "Flame graph";
		frame.className = "loading";
		// An empty fragment means the top of the page, and a browser would scroll there.
		frame.src = `${this.url}#${this.fragment || PLAIN_VIEW}`;
		frame.addEventListener("load", () => this.arrive(frame), { once: true });
		this.holder.append(this.loading = frame);
		this.endWatch = watchServer();
	}

	/** @param {HTMLIFrameElement|null} frame */
	replace(frame) {
		this.shown?.remove();
		this.shown = frame;
	}

	/**
	 * The steps that a frame adds to Back die with it, so where the browser has the Navigation API,
	 * they are made the page's own.
	 * @param {Window & {navigation?: EventTarget}} inner
	 */
	watch(inner) {
		inner.addEventListener("hashchange", () => {
			const fragment = fragmentOf(inner.location);

			if (fragment !== this.fragment)
				this.onFragment(fragment, false);
		});
		inner.navigation?.addEventListener("navigate", event => {
			const { navigationType, hashChange, destination } = /** @type {Navigation} */ (event);

			if (navigationType !== "push" || !hashChange)
				return;
			event.preventDefault();
			queueMicrotask(() => this.onFragment(fragmentOf(new URL(destination.url)), true));
		});
	}

	/** @param {HTMLIFrameElement} frame */
	arrive(frame) {
		const page = frame.contentDocument, inner = frame.contentWindow;

		this.endWatch();
		this.loading = null;
		this.holder.setAttribute("aria-busy", "false");
		this.replace(frame);
		if (page && inner && page.getElementById("profile")) {
			showLocalTimes(page);
			page.querySelector("h1")?.remove(); // the chips say the same
			frame.className = "";
			showNote("viewer-note");
			this.watch(inner);
			this.passFragment();
			return;
		}
		const reason = page?.contentType === "text/plain" && page.body.textContent;

		this.replace(null);
		showNote("viewer-note", "Cannot draw the flame graph", reason || NO_ANSWER,
			["Try again", () => {
				this.load();
				this.onRetry();
			}]);
		askForTokenIfNeeded();
	}
}
