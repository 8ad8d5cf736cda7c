// A dialog over the present screen.
import { h } from "./dom.js";

/** Opens one. It closes when the screen changes, and then calls `closed`. */
export function openDialog(selector, label, content, closed) {
  const close = () => dialog.close();
  function onclose() {
    removeEventListener("hashchange", close);
    dialog.remove();
    closed?.();
  }
  const dialog = h(`dialog${selector}`, { ariaLabel: label, onclose }, content);
  addEventListener("hashchange", close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
