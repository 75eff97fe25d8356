// Uploads dropped files one at a time, and lists what became of each.
import { button, el, errorBox, fill } from "./dom.js";
import { language, t } from "./words.js";

const queues = new Map();

/** Returns a thread's upload queue. It goes on while another thread is open, or the language is switched. */
export function uploadsOf(api, onChange) {
  if (!queues.has(api.thread)) queues.set(api.thread, new UploadQueue(api));
  const queue = queues.get(api.thread);
  queue.onChange = onChange;
  for (const upload of queue.uploads) upload.draw();
  return queue;
}

// The browser asks before it closes a tab whose files have not all arrived.
addEventListener("beforeunload", (event) => {
  if ([...queues.values()].some((queue) => queue.isBusy)) event.preventDefault();
});

class UploadQueue {
  view = el("ul", { class: "uploads", "aria-live": "polite" });
  uploads = [];
  #last = Promise.resolve();

  constructor(api) {
    this.api = api;
  }

  get isBusy() {
    return this.uploads.some((upload) => upload.isBusy);
  }

  /** Queues the files of a drop. The outcomes of earlier drops make way for theirs. */
  add(files) {
    const added = files.map((file) => new Upload(this, file));
    this.uploads = [...this.uploads.filter((upload) => !upload.isOver), ...added];
    fill(this.view, this.uploads.map((upload) => upload.view));
    // Settings go first, since they may say how to read the others.
    const isSettings = ({ name }) => name.endsWith(".toml");
    for (const upload of added.sort((a, b) => isSettings(b) - isSettings(a))) upload.start();
  }

  /** Runs `step` after those before it, and tells the thread when there are no more. */
  enqueue(step) {
    this.#last = this.#last.then(step).then(() => {
      if (!this.isBusy) this.onChange();
    });
  }

  /** Throws while a file is on its way or awaits a choice, since an answer would leave that file out. */
  requireSettled() {
    if (!this.uploads.every((upload) => upload.isOver)) throw new Error(t("filesPending"));
  }
}

/** One dropped file, and its row in the list. */
class Upload {
  view = el("li", { tabindex: -1 });
  #state = { outcome: "waiting" };
  #progress = el("progress");
  #stopping = new AbortController();
  #batch = null;

  constructor(queue, file) {
    this.queue = queue;
    this.api = queue.api;
    this.file = file;
    this.name = file.name;
  }

  get isBusy() {
    return ["waiting", "copying", "reading"].includes(this.#state.outcome);
  }

  get isOver() {
    return !this.isBusy && this.#state.outcome !== "namesake";
  }

  start() {
    this.#enqueue(async () => {
      await this.#copy();
      await this.#add();
    });
  }

  draw() {
    const { outcome, name = this.name, both, wording, message } = this.#state;
    const choice = (namesake) => button(t(`upload.${namesake}`), () => this.#enqueue(() => this.#add(namesake)));
    const hadFocus = this.view.contains(document.activeElement);
    this.#progress.ariaLabel = name;
    fill(
      this.view,
      el("b", {}, name),
      el("span", { class: "quiet" }, t(`upload.${outcome}`)),
      outcome === "namesake" && [choice("replace"), both && choice("both"), button(t("upload.skip"), () => this.#stop())],
      this.isBusy && button(t("stop"), () => this.#stop(), { "aria-label": t("upload.stop", { name }) }),
      this.isBusy && outcome !== "waiting" && this.#progress,
      outcome === "refused" && errorBox(wording?.[language] ?? message),
    );
    if (hadFocus) this.view.focus();
  }

  #show(state) {
    this.#state = state;
    this.draw();
  }

  /** Queues `work`. If it fails or is stopped, the next file goes ahead at once. */
  #enqueue(work) {
    const { signal } = this.#stopping;
    const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    const attempt = async () => {
      try {
        if (!signal.aborted) await work();
      } catch ({ message, wording }) {
        if (!signal.aborted) this.#show({ outcome: "refused", message, wording });
        this.api.discardUploads(this.#batch);
      }
    };
    this.#show({ outcome: "waiting" });
    this.queue.enqueue(() => Promise.race([attempt(), stopped]));
  }

  async #copy() {
    const { file, name } = this;
    this.#show({ outcome: "copying" });
    const { batch, most_mb } = await this.api.post("uploads");
    this.#batch = batch;
    if (file.size > most_mb * 2 ** 20) throw new Error(t("tooLarge", { mb: most_mb }));
    const showShare = (share) => (this.#progress.value = share);
    await this.api.upload(batch, name, file, showShare, this.#stopping.signal);
  }

  async #add(namesake) {
    this.#progress.removeAttribute("value");
    this.#show({ outcome: "reading" });
    const [state] = (await this.api.post("data/add", { batch: this.#batch, namesake })).files;
    // Stop may have come just too late.
    if (!this.#stopping.signal.aborted || ["added", "replaced"].includes(state.outcome)) this.#show(state);
  }

  #stop() {
    this.#stopping.abort();
    this.#show({ outcome: "stopped" });
    this.api.discardUploads(this.#batch);
  }
}
