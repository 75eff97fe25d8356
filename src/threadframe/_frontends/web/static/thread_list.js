// Draws the list of threads or the hits of a search, and names the open thread.
import { $, addressOf, dialog, el, fill } from "./dom.js";
import { draftOf, threadsWithDrafts } from "./drafts.js";
import { language, t } from "./words.js";

let latestListing = 0;

/** Lists the threads, or those that match the search box. `openId` is the open thread's. */
export async function showThreadList(server, openId) {
  const listing = ++latestListing;
  const query = $("search").value.trim();
  const { threads, more } = await server.get(query ? "search" : "threads", query ? { query } : {});
  if (listing !== latestListing) return;
  const link = (id, title, about, turn) => {
    const attributes = { href: addressOf(id, turn), title, "aria-current": id === openId && "page" };
    return el("a", attributes, el("span", { class: "title" }, title), el("span", { class: "quiet" }, about));
  };
  const item = (thread) => {
    const { thread_id: id, title, hits = [] } = thread;
    const hit = ({ turn, excerpt: [before, match, after] }) =>
      el("a", { class: "hit", href: addressOf(id, turn) }, el("b", {}, `${turn}. `), before, el("mark", {}, match), after);
    return el("li", {}, link(id, title, describeThread(thread), hits[0]?.turn), hits.map(hit));
  };
  // A thread that holds only a draft is not stored, and there would be no other way back to it.
  const isUnlisted = (id) => id !== openId && !threads.some(({ thread_id }) => thread_id === id);
  const drafts = query ? [] : threadsWithDrafts().filter(isUnlisted);
  let remark = "";
  if (more) remark = query ? t("moreHits") : t("moreThreads", { n: more });
  else if (!threads.length && !drafts.length) remark = t(query ? "noMatch" : "noThreads");

  const focused = $("threads").contains(document.activeElement) && document.activeElement.href;
  fill($("threads"), drafts.map((id) => el("li", {}, link(id, draftOf(id), t("draft")))), threads.map(item));
  fill($("listed"), remark);
  [...$("threads").querySelectorAll("a")].find(({ href }) => href === focused)?.focus();
}

/** Returns a line that tells a thread from others of the same title. */
export function describeThread(thread) {
  const when = new Date(thread.updated_at).toLocaleString(language, { dateStyle: "short", timeStyle: "short" });
  return [lineageOf(thread), when, t("turns", { n: thread.turns }), thread.thread_id].filter(Boolean).join(" · ");
}

function lineageOf({ copy, rerun_on }) {
  const parts = [copy > 0 && t("copyNumber", { n: copy }), rerun_on && t("rerunLabel"), rerun_on?.join(", ")];
  return parts.filter(Boolean).join(" · ");
}

/** Names the open thread above the conversation. It is null until it has a turn. */
export function showThreadName(thread) {
  $("naming").hidden = !thread;
  fill($("name"), thread?.title);
  fill($("lineage"), thread && lineageOf(thread));
}

export function showRename(api) {
  const title = el("input", { value: $("name").textContent, maxlength: 120 });
  const onsubmit = async (event) => {
    event.preventDefault();
    await api.post("rename", { title: title.value });
    box.close();
  };
  const save = el("div", { class: "row actions" }, el("button", { class: "primary" }, t("save")));
  const box = dialog(t("rename"), el("form", { onsubmit }, el("label", { class: "field" }, t("threadName"), title), save));
  title.focus();
  title.select();
}
