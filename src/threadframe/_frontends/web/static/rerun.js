// The dialog that checks newer files, has the user settle what differs, and runs the thread again on them.
import { filePicker } from "./data.js";
import { button, clearError, dialog, el, errorBox, fill, progressView, quiet, warningBox } from "./dom.js";
import { followWork } from "./progress.js";
import { t } from "./words.js";

export function showRerun({ api }, goToThread) {
  return new RerunDialog(api, goToThread).check();
}

class RerunDialog {
  #files = [];
  /** The id of `#files` on the server, while they are there. */
  #batch = null;
  /** What the server found in `#files`. It is null until all of them have been read, and nothing runs until then. */
  #findings = null;
  /** Aborts the request under way, if there is one. */
  #work = null;
  #chips = el("p");
  #findingsView = el("div", { class: "findings" });
  #status = el("div", { role: "status" });
  #runButton = button(t("run"), () => this.#run(), { class: "primary" });
  #checkButton = button(t("checkAgain"), () => this.check());
  #stopButton = button(t("stop"), () => this.#stop());

  constructor(api, goToThread) {
    this.api = api;
    this.goToThread = goToThread;
    const addFiles = (more) => this.#setFiles([...this.#files.filter((old) => !more.some(({ name }) => name === old.name)), ...more]);
    const picker = el("div", { class: "row" }, filePicker(t("chooseFiles"), addFiles));
    this.box = dialog(
      t("rerun"),
      el("p", {}, t("aboutRerun")),
      el("div", { class: "drop" }, el("b", {}, t("dropNewer")), picker, this.#chips, quiet(t("replacing"))),
      this.#findingsView,
      this.#status,
      el("div", { class: "row actions" }, this.#stopButton, this.#checkButton, this.#runButton),
    );
    this.box.takeFiles = addFiles;
    this.box.addEventListener("close", () => {
      this.#work?.abort();
      this.api.discardUploads(this.#batch);
    });
  }

  check() {
    this.#findings = null;
    return this.#request((signal) => this.#upload(signal).then(() => this.#fetchFindings("rerun/check", {}, signal)));
  }

  #setFiles(files) {
    this.api.discardUploads(this.#batch);
    this.#batch = null;
    this.#files = files;
    return this.check();
  }

  #settle(finding, choice) {
    this.#findings = null;
    return this.#request((signal) => this.#upload(signal).then(() => this.#fetchFindings("rerun/settle", { finding, choice }, signal)));
  }

  #run() {
    return this.#request(async (signal) => {
      await this.#upload(signal);
      const batch = this.#batch;
      this.#batch = null; // The server closes it, however the run ends.
      fill(this.#status, quiet(t("computing")));
      const made = await followWork(this.api, "rerun", { batch }, signal, (progress) => fill(this.#status, progressView(progress)));
      if (!this.box.open) return;
      this.box.close();
      await this.goToThread(made.thread, `${made.warning} ${t("reran", { names: made.data.join(", ") })}`.trim());
    });
  }

  #stop() {
    this.#work.abort();
    this.#work = null;
    this.#draw();
    fill(this.#status, quiet(t("rerunStopped")));
  }

  /** Runs `action` in place of any that is under way. Nothing that an aborted one does reaches the page. */
  async #request(action) {
    this.#work?.abort();
    const work = (this.#work = new AbortController());
    clearError();
    this.#draw();
    try {
      await action(work.signal);
    } catch (error) {
      if (!work.signal.aborted) throw error;
    } finally {
      if (this.#work === work) {
        this.#work = null;
        fill(this.#status);
        this.#draw();
      }
    }
  }

  async #upload(signal) {
    const files = this.#files;
    if (this.#batch || !files.length) return;
    const { batch, most_mb } = await this.api.post("uploads");
    try {
      const bytes = files.reduce((sum, file) => sum + file.size, 0);
      if (bytes > most_mb * 2 ** 20) throw new Error(t("tooLarge", { mb: most_mb }));
      for (const file of files) {
        signal.throwIfAborted();
        const message = t("uploading", { name: file.name });
        const showShare = (done) => fill(this.#status, progressView({ message, done, total: 1 }));
        showShare(0);
        await this.api.upload(batch, file.name, file, showShare, signal);
      }
      signal.throwIfAborted();
    } catch (error) {
      this.api.discardUploads(batch);
      throw error;
    }
    this.#batch = batch;
  }

  async #fetchFindings(route, body, signal) {
    signal.throwIfAborted();
    fill(this.#status, quiet(t("checkingFiles")));
    const { findings } = await this.api.post(route, { ...body, batch: this.#batch });
    signal.throwIfAborted();
    this.#findings = findings;
  }

  #draw() {
    const findings = this.#findings;
    const isBusy = Boolean(this.#work);
    const mustStop = findings?.some(({ stops }) => stops);
    fill(this.#chips, this.#files.map((file) => [this.#chipView(file), " "]));
    fill(
      this.#findingsView,
      findings?.map((finding) => this.#findingView(finding)),
      findings?.length === 0 && quiet(t("noFindings")),
      !mustStop && findings?.some(({ choices }) => choices.length) && quiet(t("unsettled")),
    );
    this.#stopButton.hidden = !isBusy;
    this.#checkButton.hidden = isBusy || Boolean(findings);
    this.#runButton.disabled = isBusy || !findings || mustStop;
    // The control that had the keyboard may just have gone.
    if (!this.box.querySelector(":focus:enabled:not([hidden])")) {
      (this.box.querySelector(".findings button:enabled, .primary:enabled") ?? this.box.querySelector("button")).focus();
    }
  }

  #chipView(file) {
    const remove = () => this.#setFiles(this.#files.filter((other) => other !== file));
    const control = button("×", remove, { class: "plain", "aria-label": t("remove", { name: file.name }) });
    return el("span", { class: "chip" }, file.name, control);
  }

  #findingView({ id, text, choices, is_warning, stops }) {
    if (!is_warning) return el("p", {}, text);
    const view = (stops ? errorBox : warningBox)(text);
    const buttons = choices.map((label, index) => button(label, () => this.#settle(id, index), { disabled: Boolean(this.#work) }));
    if (buttons.length) view.append(el("div", { class: "row" }, buttons));
    return view;
  }
}
