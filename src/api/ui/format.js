// Formatting of states, numbers and times.

import { createElement, setFraction } from "./dom.js";

/** @typedef {import("./api.js").Status} Status */

const RELATIVE_TIME_FORMAT = new Intl.RelativeTimeFormat("en");
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const SECONDS_PER_UNIT = [
  ["year", 365 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} count */
export function formatNumber(count) {
  return count.toLocaleString("en");
}

/** Converts `renewal_due` to "Renewal due". @param {string} keyword */
export function formatKeyword(keyword) {
  return keyword.charAt(0).toUpperCase() + keyword.slice(1).replaceAll("_", " ");
}

/** @param {string} instant */
export function formatUtc(instant) {
  return instant.replace("T", " ").replace("Z", " UTC");
}

/** @param {string | null} instant */
export function renderRelativeTime(instant) {
  if (!instant) return createElement("span", "", "never");
  const seconds = (Date.parse(instant) - Date.now()) / 1000;
  const [unit, unitSeconds] = SECONDS_PER_UNIT.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? ["second", 1];
  const text = RELATIVE_TIME_FORMAT.format(Math.round(seconds / unitSeconds), unit);
  return Object.assign(createElement("time", "", text), { dateTime: instant, title: formatUtc(instant) });
}

/** @param {string} state */
export function renderBadge(state) {
  return createElement("span", `badge ${state}`, formatKeyword(state));
}

/** Returns a bar that shows the remaining fraction of the lifetime. @param {Status} status */
export function renderLifetimeBar({ state, not_before, not_after }) {
  const [start, expiry] = [Date.parse(not_before ?? "1970"), Date.parse(not_after ?? "")];
  return setFraction(
    createElement("span", `meter ${state}`),
    not_after ? (expiry - Date.now()) / (expiry - start || 1) : 1,
  );
}

/** Returns the principals, the SANs or else the subject. @param {import("./api.js").Normalized} normalized */
export function getIdentities({ sans, principals, subject }) {
  if (principals) return principals.length ? principals : ["any principal"];
  return sans?.length ? sans.map((san) => san.replace(/^(DNS|IP|URI|email):/, "")) : [subject ?? ""];
}

/** @param {Record<string, string> | null | undefined} labels */
export function renderLabels(labels) {
  return Object.entries(labels ?? {}).map(([key, value]) => createElement("span", "chip", `${key}=${value}`));
}
