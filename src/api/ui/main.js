// Sign-in, event listeners, and rendering of the page's sections when the view changes.

import { ApiError, setToken } from "./api.js";
import { showCertificate } from "./certificate.js";
import { loadSummary, showSummary } from "./chart.js";
import { createToggle, getElement, setChildren } from "./dom.js";
import { loadIssuers, showIssuers } from "./issuers.js";
import { showList } from "./list.js";
import { getCurrentView, navigateTo } from "./view.js";

/** @typedef {import("./view.js").View} View */

const SEARCH_DEBOUNCE_MS = 200;
const KINDS = { x509: "X.509", ssh: "SSH" };
const EXPIRY_FILTERS = { "": "Any expiry", "24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days" };
const NO_FILTERS = { state: "", issuer: "", within: "", search: "" };

const errorBanner = getElement("problem", HTMLElement);
const dialog = getElement("certificate", HTMLDialogElement);
const expirySelect = getElement("within", HTMLSelectElement);
const textInputs = { search: getElement("search", HTMLInputElement), issuer: getElement("issuer", HTMLInputElement) };

let refreshCount = 0;
/** @type {(() => Promise<void>) | undefined} */
let showMore;

/**
 * Returns the update function of a page section. It reloads only after a refresh or when one of the view's `keys`
 * changes, and then aborts the previous load.
 * @template Loaded
 * @param {(keyof View)[]} keys
 * @param {(view: View, signal: AbortSignal) => Promise<Loaded>} load
 * @param {(loaded: Loaded, view: View) => void} show
 */
function createSection(keys, load, show = () => {}) {
  /** @type {{cacheKey: string, controller: AbortController, loading: Promise<Loaded>} | undefined} */
  let latestLoad;
  return async (/** @type {View} */ view) => {
    const cacheKey = JSON.stringify([refreshCount, keys.map((key) => view[key])]);
    if (latestLoad?.cacheKey !== cacheKey) {
      latestLoad?.controller.abort();
      const controller = new AbortController();
      latestLoad = { cacheKey, controller, loading: load(view, controller.signal) };
    }
    const { controller, loading } = latestLoad;
    try {
      const loaded = await loading;
      if (!controller.signal.aborted) show(loaded, getCurrentView());
    } catch (error) {
      if (!controller.signal.aborted) showError(error);
    }
  };
}

const sections = [
  createSection(["kind", "range"], loadSummary, showSummary),
  createSection(["kind"], loadIssuers, showIssuers),
  createSection(["kind", "state", "issuer", "within", "search"], showList, (showNextPage) => {
    showMore = showNextPage;
  }),
  createSection(["kind", "open"], showCertificate),
];

/** @param {unknown} error */
function showError(error) {
  if (error instanceof ApiError && error.status === 401) {
    document.body.classList.remove("authenticated");
    dialog.close();
  }
  errorBanner.textContent = error instanceof Error ? error.message : String(error);
  errorBanner.hidden = false;
}

/** @param {View} view */
function showControls(view) {
  const kinds = Object.entries(KINDS).map(([kind, title]) =>
    createToggle(kind === view.kind, "", () => navigateTo({ ...NO_FILTERS, kind }), title),
  );
  setChildren("kinds", ...kinds);
  const expiryFilters = Object.entries({
    ...EXPIRY_FILTERS,
    ...(view.within in EXPIRY_FILTERS ? {} : { [view.within]: view.within }),
  });
  setChildren(
    "within",
    ...expiryFilters.map(([value, title]) => new Option(value ? `Expires within ${title}` : title, value)),
  );
  expirySelect.value = view.within;
  textInputs.search.placeholder = `Name prefix, ${view.kind === "ssh" ? "principal" : "SAN"}, serial or label=value`;
  textInputs.search.value = view.search;
  textInputs.issuer.value = view.issuer;
  getElement("clear", HTMLButtonElement).disabled = !(view.state || view.issuer || view.within || view.search);
}

function renderPage() {
  if (!document.body.classList.contains("authenticated")) return;
  const view = getCurrentView();
  errorBanner.hidden = true;
  showControls(view);
  for (const updateSection of sections) updateSection(view);
}

function refreshPage() {
  refreshCount += 1;
  renderPage();
}

/** @param {string} id @param {string} eventType @param {(event: Event) => void} listener */
function addListener(id, eventType, listener) {
  getElement(id, HTMLElement).addEventListener(eventType, listener);
}

addListener("sign-in", "submit", (event) => {
  event.preventDefault();
  const token = getElement("token", HTMLInputElement);
  setToken(token.value);
  token.value = "";
  // Clear the data that was loaded with the previous token, which the new one may not be allowed to read.
  for (const id of ["states", "chart", "readout", "issuers", "issuer-names", "rows"]) setChildren(id);
  document.body.classList.add("authenticated");
  refreshPage();
});
addListener("sign-out", "click", () => location.reload());
addListener("refresh", "click", refreshPage);
addListener("clear", "click", () => navigateTo(NO_FILTERS));
addListener("within", "change", () => navigateTo({ within: expirySelect.value }));
addListener("more", "click", () => {
  const requestedHash = location.hash;
  showMore?.().catch((error) => requestedHash === location.hash && showError(error));
});
addListener("close", "click", () => dialog.close());
addListener("certificate", "click", (event) => event.target === dialog && dialog.close());
addListener("certificate", "close", () => !dialog.open && getCurrentView().open && navigateTo({ open: "" }));

let debounceTimer = 0;
for (const input of Object.values(textInputs)) {
  input.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    const applyFilters = () =>
      navigateTo({ search: textInputs.search.value, issuer: textInputs.issuer.value.trim() }, { replace: true });
    debounceTimer = setTimeout(applyFilters, SEARCH_DEBOUNCE_MS);
  });
}
addEventListener("hashchange", renderPage);
