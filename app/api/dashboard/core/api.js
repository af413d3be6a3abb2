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

export const download = async (url, name) => save(await send("GET", url), name);

export async function save(answer, name) {
  const href = URL.createObjectURL(await answer.blob().catch(offline));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** A file goes as it is, and any other body as JSON. */
export async function send(method, url, given, signal) {
  const { key } = access;
  const [body, type] = given instanceof Blob ? [given, "octet-stream"] : [JSON.stringify(given), "json"];
  const headers = { "Content-Type": `application/${type}`, ...(key && { Authorization: `Bearer ${key}` }) };
  const answer = await fetch(url, { method, headers, signal, cache: "no-store", body }).catch(offline);
  if (answer.ok) return answer;
  if (answer.status === 413 && given instanceof Blob) throw new ApiError("too_large", answer.statusText); // a proxy's limit
  const { error } = await answer.json().catch(offline); // else it is a proxy's page
  if (!error?.code) offline(new Error(answer.statusText));
  if (answer.status === 401 && key && key === access.key) access.onRefused();
  throw new ApiError(error.code, error.message);
}

function offline(cause) {
  throw new ApiError("offline", cause.message);
}
