// Builds the page from text nodes alone, so that no name can become markup.

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
export function element(tag, className, ...children) {
	const made = document.createElement(tag);

	made.className = className;
	made.append(...children);
	return made;
}

/**
 * A name that gives up its first part when room is short, then its second, and last its third.
 * @param {...string} parts
 */
export function cutName(...parts) {
	const spans = parts.map(part => element("span", part.length > 4 ? "long" : "", part));

	return element("span", "cut", ...spans);
}

/**
 * Puts a floating element beside a point, on whichever side has room.
 * @param {HTMLElement} floating
 * @param {number} x
 * @param {number} y
 * @param {number} gap
 */
export function showBeside(floating, x, y, gap) {
	floating.hidden = false;
	floating.style.left = "0";
	const { offsetWidth: width, offsetHeight: height } = floating;
	const top = y + gap + height < innerHeight ? y + gap : y - gap - height;

	floating.style.left = `${Math.max(0, Math.min(x + gap, innerWidth - width - 8))}px`;
	floating.style.top = `${Math.max(0, top)}px`;
}

/**
 * Rebuilds a container. If a button in it had the focus, its successor has it afterwards:
 * the one with the same `data-id`, or else the one with the same index.
 * @param {HTMLElement} container
 * @param {() => void} rebuild
 */
export function keepingFocus(container, rebuild) {
	const buttons = () => [...container.querySelectorAll("button")];
	const old = buttons().filter(button => button === document.activeElement)[0];
	const index = old && buttons().indexOf(old);

	rebuild();
	if (!old) return;
	const now = buttons();
	const same = old.dataset.id && now.find(button => button.dataset.id === old.dataset.id);

	(same || now[Math.min(index, now.length - 1)])?.focus({ preventScroll: true });
}

/**
 * The first click of a pair changes what lies under the pointer, so the second must do nothing.
 * @param {HTMLElement} container
 */
export function ignoreSecondClicks(container) {
	container.addEventListener("click", event => event.detail > 1 && event.stopPropagation(), true);
}

/**
 * @param {Element} button
 * @param {boolean} isPressed
 */
export function showPressed(button, isPressed) {
	button.setAttribute("aria-pressed", String(isPressed));
}

/**
 * Returns whether it worked. A page on plain HTTP has no navigator.clipboard, except on loopback.
 * @param {string} text
 */
export function copyText(text) {
	const fill = (/** @type {ClipboardEvent} */ event) => {
		event.clipboardData?.setData("text/plain", text);
		event.preventDefault();
	};

	document.addEventListener("copy", fill, { once: true });
	return document.execCommand("copy");
}
