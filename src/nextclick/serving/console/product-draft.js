// A product's unsaved changes. They last as long as the tab, with the version that they were made to.

const keyOf = (id) => `nextclick-product-${id}`;

export const hasDraft = (id) => sessionStorage.getItem(keyOf(id)) !== null;

/** Gives {base, etag, changes}, or null. */
export const draftOf = (id) => JSON.parse(sessionStorage.getItem(keyOf(id)));

export function keepDraft(id, draft) {
  if (Object.keys(draft.changes).length) sessionStorage.setItem(keyOf(id), JSON.stringify(draft));
  else sessionStorage.removeItem(keyOf(id));
}
