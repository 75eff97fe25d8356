// Draws the open thread. The server holds its state and this follows it, so a reload or a second tab shows the same.
import { Api } from "./api.js";
import { dataView } from "./data.js";
import { $, clearError, dialog, el, fill, guarded, showAlerts, showError } from "./dom.js";
import { draftOf, showDraft } from "./drafts.js";
import { showModel } from "./model.js";
import { jobView, turnView, updateTurnView } from "./turns.js";
import { uploadsOf } from "./uploads.js";
import { t } from "./words.js";

const TURNS_PER_PAGE = 20;
const RETRY_MS = 2000;
const NEAR_END_PIXELS = 80;

export class Thread {
  head = 0;
  #headId = null;
  #definitionsMark = null;
  #titleMark = null;
  #job = null;
  #sending = null;
  #poll = new AbortController();
  #requests = new AbortController();
  #dataBox = null;
  #filesMark = null;

  constructor(id, turn, onChange) {
    this.id = id;
    this.api = new Api(id);
    this.onChange = onChange;
    this.uploads = uploadsOf(this.api, guarded(() => this.#updateData()));
    for (const part of ["welcome", "turns", "live", "status"]) fill($(part));
    showAlerts([]);
    this.#showJob(null);
    for (const part of ["tools", "earlier", "later"]) $(part).hidden = true;
    this.#follow(turn);
  }

  leave() {
    this.#requests.abort();
    this.#poll.abort();
  }

  get isBusy() {
    return Boolean(this.#job && !this.#job.ended);
  }

  /** Sends a question. It is kept in the tab until its turn is stored, in case the server goes away. */
  async ask(question) {
    if (!question.trim() || this.isBusy) return;
    clearError();
    fill($("status"));
    const ticket = crypto.getRandomValues(new Uint32Array(4)).join("-");
    sessionStorage.setItem(`asked:${this.id}`, JSON.stringify({ ticket, question, after: this.head }));
    const draft = draftOf(this.id);
    if (`${draft}\n`.startsWith(`${question}\n`)) showDraft(this.id, draft.slice(question.length + 1));
    this.#showJob({ ticket, question, stage: "starting", cells: [], draft: [] });
    this.#scrollToEnd();
    try {
      this.uploads.requireSettled();
      this.#sending = this.api.post("ask", { ticket, question });
      await this.#sending;
      if (!this.head) this.onChange();
    } catch (error) {
      if (this.#requests.signal.aborted) return; // The question comes back when the thread is opened again.
      sessionStorage.removeItem(`asked:${this.id}`);
      this.#showJob(null);
      this.giveBack(question);
      throw error;
    } finally {
      this.#sending = null;
      this.#poll.abort(); // Its reply may be from before the question arrived.
    }
  }

  async stop() {
    await this.#sending;
    await this.api.post("stop");
  }

  /** Puts a question back in the box, ahead of whatever has been typed since. */
  giveBack(question) {
    const draft = draftOf(this.id);
    if (draft !== question) showDraft(this.id, [question, draft].filter(Boolean).join("\n"));
  }

  async addFiles(files) {
    clearError();
    this.uploads.add(files);
    if (!this.uploads.view.checkVisibility()) await this.showData();
    this.uploads.view.scrollIntoView({ block: "nearest" });
  }

  async showData() {
    const data = await this.api.get("data", {}, this.#requests.signal);
    showHidden(data.private ?? []);
    const actions = {
      add: (files) => this.addFiles(files),
      redraw: () => this.showData(),
      sample: () => this.#changeData(() => this.api.post("data/sample")),
      remove: (file) => this.#changeData(() => this.api.post("data/remove", { file })),
      outcomes: this.uploads.view,
    };
    if (!this.head) {
      fill($("welcome"), dataView(this.api, data, { ...actions, ask: (question) => this.ask(question) }));
      return;
    }
    if (!this.#dataBox?.isConnected) {
      this.#dataBox = el("div");
      dialog(t("data"), this.#dataBox);
    }
    fill(this.#dataBox, dataView(this.api, data, actions));
  }

  async showEarlier() {
    const first = $("turns").firstElementChild;
    const views = await this.#loadTurns(Number(first.dataset.number) - 1);
    if (first !== $("turns").firstElementChild) return;
    $("turns").prepend(...views);
    this.#showPagingButtons();
    await whenLoaded(views);
    first.scrollIntoView({ block: "center" });
  }

  async showLater() {
    const last = $("turns").lastElementChild;
    const views = await this.#loadTurns(Number(last.dataset.number) + TURNS_PER_PAGE);
    if (last !== $("turns").lastElementChild) return;
    $("turns").append(...views.filter((view) => Number(view.dataset.number) > Number(last.dataset.number)));
    this.#showPagingButtons();
  }

  async #changeData(change) {
    clearError();
    fill($("status"), el("span", { class: "working" }, t("reading")));
    try {
      await change();
      await this.#updateData();
    } finally {
      fill($("status"));
    }
  }

  /** Redraws what depends on the thread's files, unless it has seen them. They may change in any tab. */
  async #updateData(mark) {
    mark ??= (await this.api.get("pulse", {}, this.#requests.signal)).files;
    if (mark === this.#filesMark || this.uploads.isBusy) return;
    this.#filesMark = mark;
    this.onChange();
    if (!this.head || this.#dataBox?.isConnected) await this.showData();
    await this.#updateTurns();
  }

  /** Asks the server for each change, until the thread is left. `turn` is one to scroll to at first. */
  async #follow(turn) {
    const { signal } = this.#requests;
    let seen = "";
    let failed = "";
    while (!signal.aborted) {
      if (this.#poll.signal.aborted) seen = "";
      this.#poll = new AbortController();
      try {
        await whenVisible(this.isBusy || !seen);
        const pulse = await this.api.get("pulse", { seen }, this.#poll.signal);
        await this.#applyPulse(pulse, turn, !seen);
        if (failed) clearError();
        seen = pulse.mark;
        failed = "";
        turn = null;
      } catch (error) {
        if (error.name === "AbortError") continue;
        if (failed !== error.message) showError(error);
        seen = "";
        failed = error.message;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  async #applyPulse({ head, head_id, definitions, files, title, job, model, hidden }, turn, isFirst) {
    showModel(model, head);
    if (head || isFirst) showHidden(hidden);
    const scroller = $("scroll");
    const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
    const moved = head_id !== this.#headId;
    const views = moved && head ? await this.#loadTurns(turn ? turn + TURNS_PER_PAGE / 2 : head) : [];
    const isUnanswered = await this.#applyJob(job, head);
    if (moved) this.#showTurns(views, head, head_id);
    else if (title !== this.#titleMark) this.onChange();
    this.#titleMark = title;
    if (![null, definitions].includes(this.#definitionsMark)) await this.#updateTurns();
    this.#definitionsMark = definitions;
    this.#filesMark ??= files;
    guarded(() => this.#updateData(files))();
    await whenLoaded(views);
    if (turn) $("turns").querySelector(`[data-number="${turn}"]`)?.scrollIntoView();
    else if (isUnanswered) this.#scrollToEnd();
    else if (follows && moved && head) $("turns").lastElementChild.scrollIntoView();
    else if (follows && this.#job) this.#scrollToEnd();
  }

  /** Shows the server's job. If this tab's question has ended with no answer, gives it back and returns true. */
  async #applyJob(job, head) {
    const asked = JSON.parse(sessionStorage.getItem(`asked:${this.id}`));
    const isMine = asked && job?.ticket === asked.ticket;
    let isAnswered = job?.stage === "done";
    if (asked && !isMine) {
      // Another tab has erased the thread or asked since, or the server has restarted.
      const { turns } = await this.api.get("turns", { last: head }, this.#requests.signal);
      isAnswered = turns.some(({ number, question }) => number > asked.after && question.trim() === asked.question.trim());
    }
    // A pulse from before the question arrived must not take it off the page.
    if (this.#sending || this.#poll.signal.aborted) return false;
    this.#showJob(job?.stage === "done" ? null : job);
    if (!asked || (isMine && !job.ended)) return false;
    sessionStorage.removeItem(`asked:${this.id}`);
    if (isAnswered) return false;
    this.giveBack(asked.question);
    if (!isMine) fill($("status"), t("interrupted"));
    else if (job.error) fill($("announce"), job.error);
    return true;
  }

  /** Shows the turns. Those that are on the page already stay as they are, sorted and paged. */
  #showTurns(views, head, headId) {
    const isNew = this.#headId !== null && head > this.head;
    this.head = head;
    this.#headId = headId;
    const shown = [...$("turns").children];
    const joinsUp = views.length && shown.some((old) => old.dataset.id === views[0].dataset.id);
    const earlier = joinsUp ? shown.filter((old) => Number(old.dataset.number) < Number(views[0].dataset.number)) : [];
    fill($("turns"), earlier, views);
    fill($("welcome"), !head && el("p", { class: "quiet working" }, t("reading")));
    if (!head) guarded(() => this.showData())();
    if (isNew) fill($("announce"), views.at(-1).querySelector(".answer").textContent);
    $("tools").hidden = !head;
    this.#showPagingButtons();
    this.onChange();
  }

  #showJob(job) {
    this.#job = job;
    fill($("live"), job && jobView(job, (question) => this.ask(question)));
    $("welcome").hidden = this.isBusy;
    if (document.activeElement === $(this.isBusy ? "send" : "stop")) $("question").focus();
    $("send").ariaDisabled = this.isBusy;
    $("stop").hidden = !this.isBusy;
  }

  async #loadTurns(last) {
    const { turns } = await this.api.get("turns", { last }, this.#requests.signal);
    const shown = (turn) => [...$("turns").children].find((old) => old.dataset.id === turn.id);
    return turns.map((turn) => shown(turn) ?? turnView(this.api, turn));
  }

  /** Brings the turns on the page up to date, after a definition may have changed. */
  async #updateTurns() {
    const views = new Map([...$("turns").children].map((view) => [view.dataset.id, view]));
    const numbers = [...views.values()].map((view) => Number(view.dataset.number));
    for (let last = numbers.at(-1); last >= numbers[0]; last -= TURNS_PER_PAGE) {
      const { turns } = await this.api.get("turns", { last }, this.#requests.signal);
      for (const turn of turns.filter(({ id }) => views.has(id))) updateTurnView(views.get(turn.id), turn);
    }
  }

  #showPagingButtons() {
    $("earlier").hidden = !(Number($("turns").firstElementChild?.dataset.number) > 1);
    $("later").hidden = !(Number($("turns").lastElementChild?.dataset.number) < this.head);
  }

  #scrollToEnd() {
    $("scroll").scrollTop = $("scroll").scrollHeight;
  }
}

/** Resolves once the tables and charts in these views have their size. */
function whenLoaded(views) {
  const parts = views.flatMap((view) => [...view.querySelectorAll(".grid, img")]);
  return Promise.allSettled(parts.map((part) => part.loaded ?? part.decode()));
}

/** Waits until the tab is visible. A browser allows few connections to one server, so a hidden tab holds none. */
function whenVisible(anyway) {
  if (anyway || !document.hidden) return null;
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

function showHidden(columns) {
  fill($("hidden"), columns.length > 0 && t("private", { columns: columns.join(", ") }));
}
