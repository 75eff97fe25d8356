// Sets up what surrounds the open thread: the list of threads, the buttons and the box to type in.
import { Api } from "./api.js";
import { showDefinitions } from "./definitions.js";
import { $, addressOf, clearError, confirmed, currentAlerts, el, fill, guarded, showAlerts, warningBox } from "./dom.js";
import { showNotes } from "./notes.js";
import { showReport } from "./reports.js";
import { showRerun } from "./rerun.js";
import { Thread } from "./thread.js";
import { showUsage } from "./usage.js";
import { language, switchLanguage, t } from "./words.js";

const SEARCH_DELAY_MS = 200;
const root = document.documentElement;
const server = new Api();
const on = (target, event, action) => target.addEventListener(event, guarded(action));
let thread;
let latestListing = 0;

function translate() {
  root.lang = language;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) node.ariaLabel = t(node.dataset.label);
  for (const node of document.querySelectorAll("[data-placeholder]")) node.placeholder = t(node.dataset.placeholder);
}

/** Opens the thread that the address names, and draws all of it afresh. */
async function openThread() {
  const address = new URLSearchParams(location.hash.slice(1));
  const id = address.get("thread") || (await server.get("start")).thread;
  history.replaceState(null, "", `/${addressOf(id)}`);
  thread?.leave();
  thread = new Thread(id, Number(address.get("turn")), guarded(listThreads));
  $("question").value = sessionStorage.getItem(`typed:${id}`) ?? "";
  showMenu(false);
}

async function goToThread(id, status) {
  history.pushState(null, "", addressOf(id));
  await openThread();
  fill($("status"), status);
  $("question").focus();
}

async function listThreads() {
  const listing = ++latestListing;
  const query = $("search").value;
  const { threads, more } = await server.get("threads", { query });
  const item = ({ thread_id, title, turns, updated_at, turn }) => {
    const about = `${new Date(updated_at).toLocaleDateString(language)} · ${t("turns", { n: turns })} · ${thread_id}`;
    const link = { href: addressOf(thread_id, turn), "aria-current": thread_id === thread.id && "page" };
    return el("li", {}, el("a", link, el("span", {}, title), el("span", { class: "quiet" }, about)));
  };
  if (listing !== latestListing) return;
  let remark = "";
  if (more) remark = t("moreThreads", { n: more });
  else if (!threads.length) remark = t(query ? "noMatch" : "noThreads");
  fill($("threads"), threads.map(item), remark && el("li", { class: "quiet" }, remark));
}

function showMenu(shown) {
  document.body.classList.toggle("menu", shown);
  $("menu").ariaExpanded = shown;
  if (shown) $("new").focus();
}

function setQuestion(text) {
  $("question").value = text;
  sessionStorage.setItem(`typed:${thread.id}`, text);
}

async function send() {
  const question = $("question").value;
  if (thread.isBusy) return;
  setQuestion("");
  await thread.ask(question);
}

const actions = {
  skip: () => $("question").focus(),
  new: async () => goToThread((await server.post("new")).thread),
  notes: () => showNotes(thread.api),
  definitions: () => showDefinitions(thread.api),
  data: () => thread.showData(),
  report: () => showReport(thread),
  rerun: () => showRerun(thread, goToThread),
  usage: () => showUsage(thread.api),
  earlier: () => thread.showEarlier(),
  later: () => thread.showLater(),
  stop: () => thread.api.post("stop"),
  fork: async () => goToThread((await thread.api.post("fork")).thread, t("forked")),
  async undo() {
    // After a search, the last turn may not be on the page.
    const last = (await thread.api.get("turns", { count: 1 })).turns.at(-1);
    if (!last || !(await confirmed(t("undo"), t("sureUndo", { question: last.question })))) return;
    const { question, warnings } = await thread.api.post("undo", { turn: last.id });
    $("question").value ||= question;
    showAlerts(warnings.map((wording) => ({ view: warningBox, wording })));
  },
  async erase() {
    if (!(await confirmed(t("erase"), t("sureErase")))) return;
    await thread.api.post("erase");
    for (const kind of ["typed", "asked"]) sessionStorage.removeItem(`${kind}:${thread.id}`);
    await goToThread((await server.post("new")).thread, t("erased"));
  },
  theme() {
    const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    root.dataset.theme = now === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  },
};
for (const [id, action] of Object.entries(actions)) {
  on($(id), "click", () => {
    clearError();
    return action();
  });
}

// These leave an error where it is. On a narrow screen, the language switch is in the menu.
on($("menu"), "click", () => showMenu(true));
on($("shade"), "click", () => showMenu(false));
on($("language"), "click", async () => {
  const alerts = currentAlerts();
  switchLanguage();
  translate();
  await openThread();
  showAlerts(alerts);
});
on($("composer"), "submit", (event) => {
  event.preventDefault();
  return send();
});
on($("question"), "input", ({ target }) => setQuestion(target.value));
on($("question"), "keydown", (event) => {
  // Enter also ends a Hangul syllable. Safari has left composition by then, but still reports key 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  return send();
});
on($("side"), "keydown", ({ key }) => {
  if (key !== "Escape") return;
  showMenu(false);
  $("menu").focus();
});
on($("threads"), "click", () => showMenu(false));

let searchTimer;
on($("search"), "input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(guarded(listThreads), SEARCH_DELAY_MS);
});

for (const name of ["dragover", "dragleave", "drop"]) {
  on(window, name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name !== "drop") return;
    const takeFiles = document.querySelector("dialog[open]")?.takeFiles ?? ((files) => thread.addFiles(files));
    return takeFiles([...event.dataTransfer.files]);
  });
}

on(window, "hashchange", openThread);
on(window, "focus", () => thread && listThreads());
if (localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");
translate();
await guarded(openThread)();
