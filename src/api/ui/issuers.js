// The tree of issuers.

import { fetchPages, ignoreStatus } from "./api.js";
import { createElement, createToggle, getElement, setChildren } from "./dom.js";
import { renderBadge, renderRelativeTime } from "./format.js";
import { navigateTo } from "./view.js";

/** @typedef {import("./api.js").Issuer} Issuer @typedef {import("./view.js").View} View */

/**
 * Returns null if the caller is not an admin.
 * @param {View} view @param {AbortSignal} signal @returns {Promise<Issuer[] | null>}
 */
export function loadIssuers(view, signal) {
  const fetchAll = async () => {
    const issuers = [];
    for await (const items of fetchPages([view.kind, "issuers"], { limit: "1000" }, signal)) issuers.push(...items);
    return issuers;
  };
  return fetchAll().catch(ignoreStatus(403));
}

/** @param {Issuer[] | null} issuers @param {View} view */
export function showIssuers(issuers, view) {
  const allIssuers = issuers ?? [];
  const names = new Set(allIssuers.map(({ name }) => name));
  /** @type {Map<string, Issuer[]>} */
  const children = new Map();
  for (const issuer of allIssuers) {
    const parent = issuer.status.normalized.parent ?? "";
    const key = names.has(parent) ? parent : "";
    children.set(key, [...(children.get(key) ?? []), issuer]);
  }
  /** @param {string} parent @returns {HTMLElement[]} */
  const renderChildren = (parent) =>
    (children.get(parent) ?? []).map((issuer) =>
      createElement(
        "li",
        "",
        renderIssuer(issuer, view),
        children.has(issuer.name) && createElement("ul", "", ...renderChildren(issuer.name)),
      ),
    );
  getElement("issuers-card", HTMLElement).hidden = !issuers;
  setChildren("issuers", ...renderChildren(""));
  setChildren("issuer-names", ...allIssuers.map(({ name }) => new Option(name)));
}

/** @param {Issuer} issuer @param {View} view */
function renderIssuer({ name, status }, view) {
  const keys = status.keys.filter(({ state }) => state !== "retired");
  const rotation = keys.length > 1 && keys.map(({ version, state }) => `key ${version} ${state}`).join(", ");
  const description = [status.normalized.subject, status.normalized.key?.algorithm].filter(Boolean).join(" · ");
  return createToggle(
    view.issuer === name,
    "issuer",
    () => navigateTo({ issuer: view.issuer === name ? "" : name }),
    createElement("strong", "", name),
    renderBadge(status.state),
    createElement("span", "muted description", description),
    status.not_after &&
      createElement(
        "span",
        "muted expiry-time",
        status.state === "expired" ? "expired " : "expires ",
        renderRelativeTime(status.not_after),
      ),
    rotation && createElement("span", "muted full-width", rotation),
    ...status.warnings.map((warning) => createElement("span", "warning full-width", warning)),
  );
}
