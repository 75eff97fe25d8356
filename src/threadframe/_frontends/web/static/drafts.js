// Keeps what is in the question box, for each thread, for as long as the tab is open.
import { $ } from "./dom.js";

const PREFIX = "typed:";

export const draftOf = (thread) => sessionStorage.getItem(PREFIX + thread) ?? "";

/** Returns the ids of the threads that have a draft. */
export function threadsWithDrafts() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  return keys.map((key) => key.slice(PREFIX.length));
}

export function saveDraft(thread, text) {
  if (text) sessionStorage.setItem(PREFIX + thread, text);
  else sessionStorage.removeItem(PREFIX + thread);
}

/** Saves the open thread's draft, and puts it in the box. */
export function showDraft(thread, text) {
  saveDraft(thread, text);
  $("question").value = text;
}
