// The counts by state, and the expiry chart.

import { fetchJson } from "./api.js";
import { createElement, createToggle, getElement, setChildren, setFraction } from "./dom.js";
import { formatKeyword, formatNumber } from "./format.js";
import { navigateTo } from "./view.js";

/** @typedef {import("./api.js").Summary} Summary @typedef {import("./view.js").View} View */

const DEFAULT_RANGE = { key: "90d", title: "90 days", unit: "d", periods: 90, tickInterval: 15 };
const RANGES = [
  { key: "48h", title: "48 hours", unit: "h", periods: 48, tickInterval: 8 },
  { key: "30d", title: "30 days", unit: "d", periods: 30, tickInterval: 5 },
  DEFAULT_RANGE,
  { key: "1y", title: "1 year", unit: "w", periods: 53, tickInterval: 9 },
];
const STATES = /** @type {const} */ (["valid", "renewal_due", "expired", "revoked"]);
const GRID_LINE_COUNT = 4;

/** @param {View} view */
function getRange(view) {
  return RANGES.find(({ key }) => key === view.range) ?? DEFAULT_RANGE;
}

/** @param {View} view @param {AbortSignal} signal @returns {Promise<Summary>} */
export function loadSummary(view, signal) {
  const { unit, periods } = getRange(view);
  return fetchJson([view.kind, "summary"], { period: `1${unit}`, periods: String(periods) }, signal);
}

/** @param {Summary} summary @param {View} view */
export function showSummary(summary, view) {
  const total = STATES.reduce((sum, state) => sum + summary[state], 0);
  /** @param {string} state @param {number} count */
  const renderTile = (state, count) =>
    createToggle(
      view.state === state,
      `tile ${state}`,
      () => navigateTo({ state: view.state === state ? "" : state }),
      createElement("span", "title", state ? formatKeyword(state) : "All certificates"),
      createElement("strong", "", formatNumber(count)),
      setFraction(createElement("span", "meter"), count / (total || 1)),
    );
  setChildren("states", renderTile("", total), ...STATES.map((state) => renderTile(state, summary[state])));
  const range = getRange(view);
  setChildren(
    "ranges",
    ...RANGES.map(({ key, title }) => createToggle(key === range.key, "", () => navigateTo({ range: key }), title)),
  );
  showChart(summary, view);
}

/** @param {Summary} summary @param {View} view */
function showChart({ periods, later }, view) {
  const { title, unit, tickInterval } = getRange(view);
  const totals = periods.map(({ ending }) => ending.valid + ending.renewal_due);
  const step = roundUpAxisStep(Math.max(...totals) / GRID_LINE_COUNT);
  const axisMax = step * GRID_LINE_COUNT;
  const countInRange = totals.reduce((sum, count) => sum + count, 0);
  const countLater = later.valid + later.renewal_due;
  const rangeLabel = `${formatNumber(countInRange)} within ${title}, ${formatNumber(countLater)} later`;
  const dateFormat = new Intl.DateTimeFormat(
    "en",
    unit === "h" ? { weekday: "short", hour: "numeric" } : { month: "short", day: "numeric" },
  );
  const selectedIndex = periods.findIndex((_, index) => view.within === `${index + 1}${unit}`);

  const bars = periods.map(({ until, ending }, index) => {
    const date = dateFormat.format(Date.parse(until));
    const segments = /** @type {const} */ (["renewal_due", "valid"])
      .filter((state) => ending[state])
      .map((state) => setFraction(createElement("span", `part ${state}`), ending[state] / axisMax));
    const bar = createToggle(
      index === selectedIndex,
      selectedIndex >= 0 && index > selectedIndex ? "bar dimmed" : "bar",
      () => navigateTo({ within: index === selectedIndex ? "" : `${index + 1}${unit}` }),
      ...segments,
      index % tickInterval === Math.floor(tickInterval / 2) && createElement("span", "tick", date),
    );
    const unitName = { h: "hour", d: "day", w: "week" }[unit];
    const totalText = formatNumber(totals[index] ?? 0);
    const barLabel = `${totalText} in the ${unitName} to ${date}, ${formatNumber(ending.renewal_due)} due now`;
    bar.addEventListener("pointerenter", () => setChildren("readout", barLabel));
    // Bars are not tab stops, because there can be 90 of them. Keyboard users have the same filter above the table.
    return Object.assign(bar, { ariaLabel: barLabel, tabIndex: -1 });
  });
  const gridLines = Array.from({ length: GRID_LINE_COUNT + 1 }, (_, line) =>
    setFraction(
      createElement("div", "line", createElement("span", "", formatNumber(line * step))),
      line / GRID_LINE_COUNT,
    ),
  );
  setChildren("chart", ...gridLines, createElement("div", "bars", ...bars));
  setChildren("readout", rangeLabel);
  getElement("chart", HTMLElement).onpointerleave = () => setChildren("readout", rangeLabel);
}

/** Returns the smallest round integer that is at least `minimum`. @param {number} minimum */
function roundUpAxisStep(minimum) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(minimum, 1)));
  const steps = [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8].map((factor) => factor * magnitude);
  return steps.find((step) => step >= minimum && Number.isInteger(step)) ?? 10 * magnitude;
}
