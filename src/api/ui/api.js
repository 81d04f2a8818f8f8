// The API client. The page sends only GET requests.

/**
 * @typedef {{valid: number, renewal_due: number}} Counts
 * @typedef {Counts & {now: string, expired: number, revoked: number, later: Counts,
 *   periods: {until: string, ending: Counts}[]}} Summary
 * @typedef {{reason: string, revoked_at: string}} Revocation
 * @typedef {{issuer?: string, subject?: string, sans?: string[], principals?: string[], policy?: string | null,
 *   parent?: string | null, type?: string, lifetime?: string, auto_renew?: boolean,
 *   key?: {algorithm?: string}}} Normalized
 * @typedef {{state: string, not_before: string | null, not_after: string | null, renew_at: string | null,
 *   normalized: Normalized, warnings: string[]}} Status
 * @typedef {{name: string, labels?: Record<string, string> | null, status: Status & {generation: number,
 *   serial: string, fingerprint: string, revocation?: Revocation, renewal_error?: string}}} Certificate
 * @typedef {{name: string, status: Status & {keys: {version: number, state: string}[]}}} Issuer
 * @typedef {{field: string, before: unknown, after: unknown}} Change
 * @typedef {{name: string, generation: number, serial: string, issued_at: string, not_after: string | null,
 *   actor: string, reasons: string[], diff: Change[], revocation?: Revocation}} Generation
 */

export class ApiError extends Error {
  /** @param {number} status @param {string} detail @param {string[]} fields */
  constructor(status, detail, fields = []) {
    super(detail);
    this.status = status;
    this.fields = fields;
  }
}

// Kept only in memory, so that it is discarded when the page closes.
let token = "";

/** @param {string} secret */
export function setToken(secret) {
  token = secret.trim().replace(/^bearer\s+/i, "");
}

/**
 * @param {string[]} path The segments after /v1.
 * @param {Record<string, string>} query Parameters with an empty value are omitted.
 * @param {AbortSignal} signal
 */
export async function fetchJson(path, query, signal) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError(401, "the token must be printable ASCII without spaces");
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const url = `v1/${path.map(encodeURIComponent).join("/")}?${search}`;
  const response = await fetch(url, { headers: { Authorization: `Bearer ${token}` }, signal }).catch(() => {
    throw new ApiError(0, "the server cannot be reached");
  });
  const body = await response.json().catch(() => null);
  signal.throwIfAborted();
  if (response.ok && body) return body;
  const fields = body?.errors?.map((/** @type {{field: string}} */ error) => error.field);
  throw new ApiError(response.status, body?.detail ?? `the server returned status ${response.status}`, fields);
}

/**
 * Yields the items of each page of a list. An empty page is not necessarily the last.
 * @param {string[]} path @param {Record<string, string>} query @param {AbortSignal} signal
 */
export async function* fetchPages(path, query, signal) {
  let after = "";
  do {
    const page = await fetchJson(path, { ...query, after }, signal);
    yield page.items;
    after = page.next;
  } while (after);
}

/**
 * Returns a `catch` handler that converts an error with this HTTP `status` to null and rethrows any other.
 * @param {number} status
 */
export function ignoreStatus(status) {
  return (/** @type {unknown} */ error) => {
    if (error instanceof ApiError && error.status === status) return null;
    throw error;
  };
}
