// The table of certificates. The server does the filtering, so the page loads only the rows that it displays.

import { ApiError, fetchJson, fetchPages, ignoreStatus } from "./api.js";
import { createElement, getElement, setChildren } from "./dom.js";
import {
  formatNumber,
  getIdentities,
  renderBadge,
  renderLabels,
  renderLifetimeBar,
  renderRelativeTime,
} from "./format.js";
import { createViewUrl, navigateTo } from "./view.js";

/** @typedef {import("./api.js").Certificate} Certificate @typedef {import("./view.js").View} View */

const PAGE_SIZE = 50;
const MAX_ITEMS_PER_CELL = 2;

/**
 * Shows the first page of rows, and returns a function that shows the next page.
 * @param {View} view @param {AbortSignal} signal
 */
export async function showList(view, signal) {
  const [rows, moreButton] = [getElement("rows", HTMLElement), getElement("more", HTMLElement)];
  const results = searchCertificates(view, signal);
  const shownNames = new Set();
  const showMore = async () => {
    const targetCount = shownNames.size + PAGE_SIZE;
    let done = false;
    moreButton.hidden = true;
    rows.ariaBusy = "true";
    setChildren("list-status", "Searching…");
    try {
      while (!done && shownNames.size < targetCount) {
        const page = await results.next();
        signal.throwIfAborted();
        done = Boolean(page.done);
        const newItems = (page.value ?? []).filter(({ name }) => !shownNames.has(name));
        // Keep the rows of the previous search until new ones arrive, to avoid a layout shift.
        if (shownNames.size === 0 && newItems.length) rows.replaceChildren();
        for (const { name } of newItems) shownNames.add(name);
        rows.append(...newItems.map(renderRow));
      }
    } finally {
      if (!signal.aborted) {
        if (shownNames.size === 0) rows.replaceChildren();
        rows.ariaBusy = "false";
        setChildren("list-status", `${formatNumber(shownNames.size)} shown`);
      }
    }
    moreButton.hidden = done;
    const finalStatus = shownNames.size ? `${formatNumber(shownNames.size)} found` : "No certificate matches.";
    if (done) setChildren("list-status", finalStatus);
  };
  await showMore();
  return showMore;
}

/**
 * Tries the search text as a serial, a SAN or principal, a label and a name prefix, in that order.
 * @param {View} view @param {AbortSignal} signal @returns {AsyncGenerator<Certificate[], void>}
 */
async function* searchCertificates({ kind, state, issuer, within, search }, signal) {
  const filters = { state, issuer, expires_within: within, limit: String(PAGE_SIZE) };
  /** @param {Record<string, string>} query */
  const listCertificates = (query) => fetchPages([kind, "certificates"], { ...filters, ...query }, signal);
  const text = search.trim();
  if (!text) return yield* listCertificates({});

  if ((kind === "ssh" ? /^\d{8,20}$/ : /^[0-9a-f:]{16,60}$/i).test(text)) {
    const issued = await fetchJson([kind, "issued", text], {}, signal)
      .catch(ignoreStatus(404))
      .catch(ignoreStatus(422));
    /** @type {Certificate[]} */
    const candidates = issued?.name
      ? (await listCertificates({ name_prefix: issued.name, limit: "1" }).next()).value
      : [];
    yield candidates.filter(({ name }) => name === issued.name);
  }
  for (const key of [kind === "ssh" ? "principal" : "san", "label", "name_prefix"]) {
    if (key === "label" && !text.includes("=")) continue;
    try {
      yield* listCertificates({ [key]: text });
    } catch (error) {
      const isInvalidFilterValue = error instanceof ApiError && error.fields.includes(key);
      if (!isInvalidFilterValue) throw error;
    }
  }
}

/** @param {Certificate} certificate */
function renderRow({ name, labels, status }) {
  const anchor = Object.assign(createElement("a", "name", name), { href: createViewUrl({ open: name }) });
  const [names, labelChips] = [getIdentities(status.normalized), renderLabels(labels)];
  /** @param {unknown[]} items */
  const renderOverflowCount = (items) =>
    items.length > MAX_ITEMS_PER_CELL && createElement("span", "muted", ` +${items.length - MAX_ITEMS_PER_CELL}`);
  const row = createElement(
    "tr",
    "",
    createElement("td", "", anchor, ...labelChips.slice(0, MAX_ITEMS_PER_CELL), renderOverflowCount(labelChips)),
    createElement("td", "mono", names.slice(0, MAX_ITEMS_PER_CELL).join(", "), renderOverflowCount(names)),
    createElement("td", "", status.normalized.issuer ?? createElement("span", "muted", "imported")),
    createElement(
      "td",
      "",
      renderBadge(status.state),
      status.renewal_error && createElement("span", "warning", " renewal failed"),
    ),
    createElement("td", "", renderLifetimeBar(status), renderRelativeTime(status.not_after)),
    createElement("td", "number", formatNumber(status.generation)),
  );
  row.addEventListener("click", (event) => {
    if (event.target !== anchor && !getSelection()?.toString()) navigateTo({ open: name });
  });
  return row;
}
