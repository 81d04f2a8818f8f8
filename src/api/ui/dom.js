// DOM helpers. Strings are only inserted as text nodes, never parsed as HTML.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {Child[]} children
 */
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/** @param {string} className @param {() => void} onClick @param {Child[]} children */
export function createButton(className, onClick, ...children) {
  const button = createElement("button", className, ...children);
  button.type = "button";
  button.addEventListener("click", onClick);
  return button;
}

/** @param {boolean} pressed @param {string} className @param {() => void} onClick @param {Child[]} children */
export function createToggle(pressed, className, onClick, ...children) {
  return Object.assign(createButton(className, onClick, ...children), { ariaPressed: String(pressed) });
}

/**
 * Sets the CSS variable `--fraction`, clamped to [0, 1], from which the style sheet computes a size or a position.
 * @param {HTMLElement} element @param {number} fraction
 */
export function setFraction(element, fraction) {
  element.style.setProperty("--fraction", String(Math.min(1, Math.max(0, fraction))));
  return element;
}

/**
 * @template {HTMLElement} Type
 * @param {string} id @param {new () => Type} type
 */
export function getElement(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} with the id ${id}`);
  return element;
}

/**
 * Replaces an element's children. If a button had keyboard focus, the new button at the same index receives it.
 * @param {string} id @param {Child[]} children
 */
export function setChildren(id, ...children) {
  const parent = getElement(id, HTMLElement);
  const findButtons = () => [...parent.querySelectorAll("button")];
  const focusedIndex = findButtons().findIndex((button) => button.matches(":focus"));
  parent.replaceChildren(...children.flatMap((child) => child || []));
  findButtons()[focusedIndex]?.focus({ preventScroll: true });
}
