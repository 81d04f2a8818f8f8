// The dialog with a certificate's details and history.

import { fetchJson, ignoreStatus } from "./api.js";
import { createButton, createElement, getElement, setChildren } from "./dom.js";
import {
  formatKeyword,
  formatUtc,
  getIdentities,
  renderBadge,
  renderLabels,
  renderLifetimeBar,
  renderRelativeTime,
} from "./format.js";

/** @typedef {import("./api.js").Certificate} Certificate @typedef {import("./api.js").Generation} Generation */

const HISTORY_PAGE_SIZE = "20";

/** @param {import("./view.js").View} view @param {AbortSignal} signal */
export async function showCertificate({ kind, open: name }, signal) {
  const dialog = getElement("certificate", HTMLDialogElement);
  if (!name) return dialog.close();
  setChildren("certificate-name", name);
  setChildren("certificate-body");
  if (!dialog.open) dialog.showModal();

  const path = [kind, "certificates", name];
  const timeline = createElement("ol", "timeline");
  /** @param {Error} error */
  const showError = (error) =>
    signal.aborted || dialog.lastElementChild?.append(createElement("p", "problem", error.message));
  const loadHistoryPage = async (after = "") => {
    const page = await fetchJson([...path, "history"], { after, limit: HISTORY_PAGE_SIZE }, signal);
    timeline.append(...page.items.map(renderGeneration));
    if (!page.next) return;
    const olderButton = createButton("", () => loadHistoryPage(page.next).catch(showError), "Show older");
    olderButton.addEventListener("click", () => olderButton.remove());
    timeline.append(olderButton);
  };
  try {
    const [certificate] = await Promise.all([fetchJson(path, {}, signal).catch(ignoreStatus(404)), loadHistoryPage()]);
    const details = certificate
      ? renderDetails(certificate)
      : [createElement("p", "muted", "This certificate was deleted. Its history is kept.")];
    setChildren("certificate-body", ...details, createElement("h3", "", "History"), timeline);
  } catch (error) {
    showError(/** @type {Error} */ (error));
  }
}

/** @param {Certificate} certificate */
function renderDetails({ labels, status }) {
  const { normalized, not_before, not_after, renew_at, revocation } = status;
  /** @param {string | null} instant @param {string} fallback */
  const renderTime = (instant, fallback) =>
    instant
      ? createElement("span", "", `${formatUtc(instant)} `, createElement("span", "muted", renderRelativeTime(instant)))
      : fallback;
  /** @type {[string, import("./dom.js").Child][]} */
  const rows = [
    ["Valid for", createElement("span", "mono", getIdentities(normalized).join(", "))],
    ["Subject", normalized.subject],
    ["Type", normalized.type],
    ["Issuer", normalized.issuer ?? "imported"],
    ["Policy", normalized.policy],
    ["Key", normalized.key?.algorithm],
    ["Valid from", renderTime(not_before, "always")],
    [normalized.auto_renew ? "Auto-renews" : "Renewal due", renew_at && renderTime(renew_at, "")],
    ["Expires", renderTime(not_after, "never")],
    ["Revoked", revocation && `${formatUtc(revocation.revoked_at)}, ${revocation.reason}`],
    ["Labels", renderLabels(labels).length > 0 && createElement("span", "", ...renderLabels(labels))],
    ["Serial", createElement("span", "mono", status.serial)],
    ["SHA-256", createElement("span", "mono", status.fingerprint)],
  ];
  const terms = rows.flatMap(([term, value]) =>
    value ? [createElement("dt", "", term), createElement("dd", "", value)] : [],
  );
  const warnings = [...(status.renewal_error ? [`renewal failed: ${status.renewal_error}`] : []), ...status.warnings];
  const specJson = createElement("pre", "mono", JSON.stringify(normalized, null, 2));
  return [
    createElement("p", "status-line", renderBadge(status.state), renderLifetimeBar(status)),
    ...warnings.map((warning) => createElement("p", "notice", warning)),
    createElement("dl", "", ...terms),
    createElement("details", "", createElement("summary", "", "Normalized spec"), specJson),
  ];
}

/** @param {Generation} generation */
function renderGeneration({ generation, reasons, diff, issued_at, actor, serial, revocation }) {
  const reasonChips = (reasons.length ? reasons : ["created"]).map((reason) =>
    createElement("span", "chip reason", formatKeyword(reason)),
  );
  return createElement(
    "li",
    "",
    createElement(
      "p",
      "",
      createElement("strong", "", `Generation ${generation}`),
      ...reasonChips,
      revocation && renderBadge("revoked"),
    ),
    createElement(
      "p",
      "muted",
      renderRelativeTime(issued_at),
      " by ",
      createElement("bdi", "", actor),
      " · ",
      createElement("span", "mono", serial),
    ),
    diff.length > 0 && createElement("dl", "diff mono", ...diff.flatMap(renderChange)),
  );
}

/** For an array, shows only the removed and added items. @param {import("./api.js").Change} change */
function renderChange({ field, before, after }) {
  /** @param {unknown} value */
  const toLines = (value) =>
    [value ?? []].flat().map((item) => (typeof item === "string" ? item || "(empty)" : JSON.stringify(item)));
  const [oldLines, newLines] = [new Set(toLines(before)), new Set(toLines(after))];
  const removed = [...oldLines].filter((line) => !newLines.has(line)).map((line) => createElement("del", "", line));
  const added = [...newLines].filter((line) => !oldLines.has(line)).map((line) => createElement("ins", "", line));
  return [createElement("dt", "", field), createElement("dd", "", ...removed, ...added)];
}
