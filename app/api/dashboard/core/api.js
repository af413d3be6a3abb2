// Requests to the service. Paths are relative to the page, so a path prefix needs no setting here.

import { queryString } from "./router.js";

const PATIENCE_MS = 20_000;

/** `code` is the API's, or "offline" when no answer came from it. */
export class ApiError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }

  get isPassing() {
    return ["offline", "unavailable", "no_model", "internal_error"].includes(this.code);
  }
}

export const access = { key: null, onRefused() {} };

/** A template tag that escapes what is put into a path. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(url, query = {}) {
  return url + queryString(query);
}

export async function request(method, url, body) {
  const answer = await send(method, url, body, AbortSignal.timeout(PATIENCE_MS));
  return answer.status === 204 ? null : answer.json().catch(offline); // else it is a proxy's page
}

export async function download(url, name) {
  const href = URL.createObjectURL(await (await send("GET", url)).blob().catch(offline));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function send(method, url, body, signal) {
  const { key } = access;
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const answer = await fetch(url, { method, headers, signal, cache: "no-store", body: JSON.stringify(body) }).catch(
    offline,
  );
  if (answer.ok) return answer;
  const { error } = await answer.json().catch(offline); // else it is a proxy's page
  if (!error?.code) offline(new Error(answer.statusText));
  if (answer.status === 401 && key && key === access.key) access.onRefused();
  throw new ApiError(error.code, error.message);
}

function offline(cause) {
  throw new ApiError("offline", cause.message);
}
