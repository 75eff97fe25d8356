// Sets up what surrounds the open thread: the list of threads, the buttons and the box to type in.
import { Api } from "./api.js";
import { showDefinitions } from "./definitions.js";
import { $, addressOf, clearError, confirmed, currentAlerts, el, fill, guarded, recoverFocus, showAlerts, showMenu, warningBox } from "./dom.js";
import { draftOf, saveDraft } from "./drafts.js";
import { showNotes } from "./notes.js";
import { showReport } from "./reports.js";
import { showRerun } from "./rerun.js";
import { Thread } from "./thread.js";
import { describeThread, showRename, showThreadList, showThreadName } from "./thread_list.js";
import { showUsage } from "./usage.js";
import { language, switchLanguage, t } from "./words.js";

const SEARCH_DELAY_MS = 200;
const root = document.documentElement;
const server = new Api();
const on = (target, event, action) => target.addEventListener(event, guarded(action));
let thread;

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
  showThreadName(null);
  thread = new Thread(id, Number(address.get("turn")), guarded(() => Promise.all([listThreads(), nameThread()])));
  $("question").value = draftOf(id);
  showMenu(false);
}

async function goToThread(id, status) {
  history.pushState(null, "", addressOf(id));
  await openThread();
  fill($("status"), status);
  $("question").focus();
}

const listThreads = () => showThreadList(server, thread.id);
const send = () => thread.ask($("question").value);

async function nameThread() {
  const named = thread;
  const { about } = await named.api.get("about");
  if (named === thread) showThreadName(named.head ? about : null);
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
  stop: () => thread.stop(),
  rename: () => showRename(thread.api),
  fork: async () => goToThread((await thread.api.post("fork")).thread, t("forked")),
  async undo() {
    // After a search, the last turn may not be on the page.
    const last = (await thread.api.get("turns", { count: 1 })).turns.at(-1);
    if (!last || !(await confirmed(t("undo"), t("sureUndo", { question: last.question })))) return;
    const { question, warnings } = await thread.api.post("undo", { turn: last.id });
    thread.giveBack(question);
    showAlerts(warnings.map((wording) => ({ view: warningBox, wording })));
  },
  async erase() {
    const { about } = await thread.api.get("about");
    const named = about ? [el("b", { class: "line" }, about.title), el("span", { class: "line quiet" }, describeThread(about))] : [];
    if (!(await confirmed(t("erase"), [named, t("sureErase")]))) return;
    await thread.api.post("erase");
    thread.leave();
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
  on($(id), "click", ({ detail }) => {
    if (detail > 1 && id !== "theme") return; // The second half of a double-click.
    clearError();
    return action();
  });
}

// These leave an error where it is. On a narrow screen, the language switch is in the menu.
on($("menu"), "click", () => showMenu(true));
on($("shade"), "click", () => showMenu(false));
on(matchMedia("(max-width: 46rem)"), "change", () => showMenu(false));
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
on($("question"), "input", ({ target }) => saveDraft(thread.id, target.value));
on($("question"), "keydown", (event) => {
  // Enter also ends a Hangul syllable. Safari has left composition by then, but still reports key 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  return send();
});
on($("side"), "keydown", ({ key }) => key === "Escape" && showMenu(false));
on($("threads"), "click", () => showMenu(false));

let searchTimer;
on($("search"), "input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(guarded(listThreads), SEARCH_DELAY_MS);
});

for (const name of ["dragover", "dragleave", "drop"]) {
  on(window, name, async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name !== "drop") return;
    const takeFiles = document.querySelector("dialog[open]")?.takeFiles ?? ((files) => thread.addFiles(files));
    await takeFiles([...event.dataTransfer.files]);
    recoverFocus();
  });
}

on(window, "hashchange", openThread);
on(window, "focus", () => thread && listThreads());
if (localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");
translate();
await guarded(openThread)();
