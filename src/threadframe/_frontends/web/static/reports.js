// The dialog that edits a report's outline and downloads the report.
import { button, clearError, dialog, el, fill, progressView, quiet, warningBox } from "./dom.js";
import { OutlineEditor } from "./outline.js";
import { followWork } from "./progress.js";
import { t } from "./words.js";

const FORMATS = { docx: "asWord", pdf: "asPdf", html: "asPage", xlsx: "asExcel" };

export async function showReport({ api }) {
  const editor = new OutlineEditor(api);
  await editor.load();
  const option = ([value, word]) => el("option", { value, selected: value === localStorage.getItem("format") }, t(word));
  const format = el("select", {}, Object.entries(FORMATS).map(option));
  const commentary = el("input", { type: "checkbox" });
  const status = el("div", { role: "status" });
  const download = el("button", { class: "primary" }, t("downloadReport"));
  const stop = button(t("stop"), () => writing.abort(), { hidden: true });
  const fields = el(
    "fieldset",
    {},
    editor.element,
    el("label", { class: "field" }, t("reportFormat"), format),
    el("label", { class: "field" }, commentary, ` ${t("withCommentary")}`),
  );
  let writing = new AbortController();

  /** Returns a warning for each section that got no commentary. */
  const writeCommentary = async () => {
    stop.hidden = false;
    stop.focus();
    try {
      const showProgress = (progress) => fill(status, progressView(progress));
      const warnings = await followWork(api, "commentary", {}, writing.signal, showProgress);
      commentary.checked = false;
      await editor.load();
      return warnings;
    } finally {
      stop.hidden = true;
    }
  };

  const onsubmit = async (event) => {
    event.preventDefault();
    clearError();
    writing = new AbortController();
    fields.disabled = download.disabled = true;
    let warnings = [];
    try {
      fill(status, quiet(t("writingReport")));
      await editor.save();
      if (commentary.checked) warnings = await writeCommentary();
      fill(status, quiet(t("writingReport")));
      localStorage.setItem("format", format.value);
      await api.download("report", {}, { kind: format.value });
      if (!warnings.length) box.close();
    } finally {
      fill(status, warnings.map((text) => warningBox(text)));
      fields.disabled = download.disabled = false;
      download.focus();
    }
  };

  const form = el("form", { class: "report", onsubmit }, fields, status, el("div", { class: "row actions" }, stop, download));
  const box = dialog(t("report"), el("p", {}, t("aboutReport")), form);
  box.addEventListener("close", () => writing.abort());
  form.querySelector("input").focus();
}
