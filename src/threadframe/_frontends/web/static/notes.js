// The dialog in which notes are added, edited and erased.
import { button, clearError, dialog, el, fill, quiet } from "./dom.js";
import { t } from "./words.js";

export async function showNotes(api) {
  const list = el("div");
  const change = async (route, body) => {
    clearError();
    await api.post(route, body);
    await refresh();
    fill(status, t("saved"));
    list.querySelector("input").focus();
  };

  function editor(note) {
    const name = el("input", { placeholder: t("noteNameHint") });
    const text = el("textarea", { rows: 2, placeholder: t("noteTextHint") }, note?.text);
    const save = () => change("notes", { name: note?.key ?? name.value, text: text.value });
    return el(
      "section",
      { class: "card" },
      !note && el("label", { class: "field" }, t("noteName"), name),
      el("label", { class: "field" }, note ? el("b", {}, note.key) : t("noteText"), text),
      el("div", { class: "row" }, button(t(note ? "save" : "addNote"), save), note && button(t("erase"), () => change("notes/forget", { name: note.key }))),
    );
  }

  async function refresh() {
    const { notes } = await api.get("notes");
    fill(list, [null, ...notes].map(editor));
  }

  const status = el("p", { class: "quiet", role: "status" });
  await refresh();
  dialog(t("notes"), quiet(t("aboutNotes")), status, list);
}
