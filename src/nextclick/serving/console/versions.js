// A saved placement is read as {definition, etag}, and every write names the version that it replaces.
import { at, request } from "./api.js";

const asVersion = ({ data, etag }) => ({ definition: data, etag });

export const isStale = (error) => error.status === 412;

/** Gives null if there is no such placement. */
export async function readPlacement(name) {
  try {
    return asVersion(await request("GET", at("placements", name)));
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** With null for `replaced`, it only creates. */
export async function savePlacement(name, definition, replaced) {
  const condition = replaced ? { ifMatch: replaced.etag } : { headers: { "If-None-Match": "*" } };
  return asVersion(await request("PUT", at("placements", name), { body: definition, ...condition }));
}

export const deletePlacement = (name, { etag }) => request("DELETE", at("placements", name), { ifMatch: etag });
