// The view state. It is stored in the URL fragment, so that views can be linked to and the Back button works.

const DEFAULTS = { kind: "x509", range: "90d", state: "", issuer: "", within: "", search: "", open: "" };

/** @typedef {typeof DEFAULTS} View */

export function getCurrentView() {
  const view = { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  return { ...view, kind: view.kind === "ssh" ? "ssh" : "x509" };
}

/** @param {Partial<View>} changes */
export function createViewUrl(changes) {
  const view = { ...getCurrentView(), ...changes };
  const keys = /** @type {(keyof View)[]} */ (Object.keys(DEFAULTS));
  return `#${new URLSearchParams(keys.filter((key) => view[key] !== DEFAULTS[key]).map((key) => [key, view[key]]))}`;
}

/** @param {Partial<View>} changes @param {{replace?: boolean}} options */
export function navigateTo(changes, { replace = false } = {}) {
  // Setting `location.hash` to an empty string would scroll to the top.
  history[replace ? "replaceState" : "pushState"](null, "", createViewUrl(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
