// The dialogs that make a report, and that run the same turns again on newer files.
import { filePicker } from "./data.js";
import { button, clearError, dialog, el, fill, quiet } from "./dom.js";
import { t } from "./words.js";

/** Returns the numbers of the ticked turns, or with none ticked of all, and an element that lists them. */
function chosenTurns({ ticked, head }) {
  const picks = [...ticked].sort(([a], [b]) => a - b);
  if (!picks.length) return [Array.from({ length: head }, (_, index) => index + 1), quiet(t("allTurns", { n: head }))];
  const lines = picks.map(([number, { question }]) => el("label", {}, `${number}. ${question}`));
  return [picks.map(([number]) => number), el("div", { class: "picks" }, lines)];
}

export function showReport(thread) {
  const [turns, listing] = chosenTurns(thread);
  const title = el("input", { maxlength: 120 });
  const save = (kind) => async () => {
    await thread.api.download("report", {}, { turns, kind, title: title.value });
    box.close();
  };
  const box = dialog(
    t("report"),
    el("p", {}, t("aboutReport")),
    listing,
    el("label", { class: "field" }, t("title"), title),
    el("div", { class: "row actions" }, button(t("asExcel"), save("xlsx")), button(t("asPage"), save("html"), { class: "primary" })),
  );
  title.focus();
}

export async function showRerun(thread, goToThread) {
  const [turns, listing] = chosenTurns(thread);
  const { most_mb } = await thread.api.get("data");
  const names = el("p", {});
  const status = el("span", { class: "quiet", role: "status" });
  let files = [];
  const addFiles = (more) => {
    files = [...files.filter((old) => !more.some(({ name }) => name === old.name)), ...more];
    fill(names, files.map(({ name }) => [el("span", { class: "chip" }, name), " "]));
  };
  const run = async ({ target }) => {
    target.disabled = true;
    clearError();
    try {
      const batch = files.length ? await thread.api.upload(files, most_mb, (text) => fill(status, text)) : null;
      fill(status, t("computing"));
      const made = await thread.api.post("rerun", { turns, batch });
      box.close();
      await goToThread(made.thread, t("reran", { names: made.data.join(", ") }));
    } catch (error) {
      files = [];
      fill(names);
      throw error;
    } finally {
      target.disabled = false;
      fill(status);
    }
  };
  const box = dialog(
    t("rerun"),
    el("p", {}, t("aboutRerun")),
    listing,
    el("div", { class: "drop" }, el("b", {}, t("dropNewer")), el("div", { class: "row" }, filePicker(t("chooseFiles"), addFiles)), names, quiet(t("replacing"))),
    el("div", { class: "row actions" }, status, button(t("run"), run, { class: "primary" })),
  );
  box.takeFiles = addFiles;
}
