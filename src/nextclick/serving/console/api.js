// Calls to the service, with the admin key that this tab holds.
import { readRefusal } from "./refusals.js";

const KEY = "nextclick-admin-key",
  TIMEOUT_MS = 20_000;
const AWAY = "The service is not answering. Check that nextclick serve is running, then try again.",
  KEY_CHANGED = "The admin key has changed. Sign in with the new one, then try again.";

export const root = new URL("..", import.meta.url).href;
export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => (key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY));

/** `status` is 0 when no reply came from the service itself. `field` names the setting at fault. */
export class ServiceError extends Error {
  constructor(message, status = 0, { field, data } = {}) {
    super(message);
    Object.assign(this, { status, field, data });
  }
}

// An integer id past 2^53 would be rounded, so its digits are kept as text.
const exactIds = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value;

function refusal(status, data) {
  if (typeof data?.error !== "string" || [502, 504].includes(status)) return new ServiceError(AWAY);
  if (status === 401) return new ServiceError(KEY_CHANGED, status);
  const { text, field } = readRefusal(data.error);
  return new ServiceError(text, status, { field, data });
}

/** Gives {data, etag, status}, or throws a ServiceError. With `ifMatch`, a stale write has status 412. */
export async function request(method, path, { body, ifMatch, headers: own, timeout = TIMEOUT_MS } = {}) {
  const headers = { "X-Nextclick-Console": "1", ...own };
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  if (ifMatch) headers["If-Match"] = ifMatch;
  let reply, data;
  try {
    reply = await fetch(root + path, {
      method,
      headers,
      body: body instanceof Blob ? body : JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(timeout),
    });
    const text = await reply.text();
    data = reply.ok && path.endsWith(".csv") ? text : JSON.parse(text, exactIds);
  } catch {
    throw new ServiceError(AWAY); // no reply, or a proxy's own page
  }
  if (!reply.ok) throw refusal(reply.status, data);
  return { data, etag: reply.headers.get("ETag"), status: reply.status };
}

export const call = async (method, path, body, timeout) => (await request(method, path, { body, timeout })).data;
export const get = (path, timeout) => call("GET", path, undefined, timeout);
export const at = (collection, id) => `v1/${collection}/${encodeURIComponent(id)}`;

export const getPlacements = async () => (await get("v1/placements")).placements;
export const getResults = (name, experiment) =>
  get(`${at("placements", name)}/results${experiment ? `?experiment=${experiment}` : ""}`);
export const searchItems = (text, n, offset = 0) => get(`v1/items?${new URLSearchParams({ search: text, n, offset })}`);

/** Wraps a request so that an answer that was overtaken by a later one never arrives. */
export function latestOnly(ask) {
  let latest = 0;
  return (...values) => {
    const turn = ++latest;
    return new Promise((resolve, reject) => {
      ask(...values).then(
        (result) => turn === latest && resolve(result),
        (error) => turn === latest && reject(error),
      );
    });
  };
}
