// The dialog in which notes are added, edited and erased.
import { button, choice, clearError, confirmed, dialog, el, fill, quiet } from "./dom.js";
import { t } from "./words.js";

// What is typed and not yet saved. It outlasts a redrawing and the dialog itself.
const edits = new Map();
const newNote = { name: "", text: "" };

export async function showNotes(api) {
  const list = el("div");

  /** Stores a note, and returns its key. If it would overwrite a text other than `was`, the user chooses. */
  async function store(name, text, was) {
    const { existing } = await api.post("notes", { name, text, was });
    if (!existing) return name;
    const question = [el("p", {}, t("noteExists", { name: existing.key })), el("pre", {}, existing.text)];
    const chosen = await choice(t("noteConflict"), question, { both: t("noteKeepBoth"), replace: t("replace") });
    if (!chosen) return null;
    return store(existing.key, chosen === "both" ? `${existing.text}\n${text}` : text, existing.text);
  }

  function adder() {
    const oninput = ({ target }) => (newNote[target.name] = target.value);
    const name = el("input", { name: "name", value: newNote.name, placeholder: t("noteNameHint"), oninput });
    const text = el("textarea", { name: "text", rows: 2, placeholder: t("noteTextHint"), oninput }, newNote.text);
    const onsubmit = async (event) => {
      event.preventDefault();
      clearError();
      const key = await store(name.value, text.value, null);
      if (key === null) return;
      Object.assign(newNote, { name: "", text: "" });
      await refresh();
      report(null, t("noteSaved", { name: key }), "input");
    };
    return el(
      "form",
      { class: "card", onsubmit },
      el("label", { class: "field" }, t("noteName"), name),
      el("label", { class: "field" }, t("noteText"), text),
      el("div", { class: "row" }, el("button", {}, t("addNote")), el("span", { class: "quiet", role: "status" })),
    );
  }

  function editor({ key, text: stored }) {
    const status = el("span", { class: "quiet", role: "status" }, edits.has(key) && t("noteUnsaved"));
    const oninput = () => {
      edits.set(key, { text: text.value, was: edits.get(key)?.was ?? stored });
      fill(status, t("noteUnsaved"));
    };
    const text = el("textarea", { rows: 2, oninput }, edits.get(key)?.text ?? stored);
    const save = async () => {
      clearError();
      if ((await store(key, text.value, edits.get(key)?.was ?? stored)) === null) return;
      edits.delete(key);
      await refresh();
      report(key, t("noteSaved", { name: key }), "button");
    };
    const erase = async () => {
      clearError();
      if (!(await confirmed(t("erase"), t("sureEraseNote", { name: key })))) return;
      await api.post("notes/forget", { name: key });
      edits.delete(key);
      await refresh();
      report(null, t("noteErased", { name: key }), "input");
    };
    return el(
      "section",
      { class: "card", "data-key": key },
      el("label", { class: "field" }, el("b", {}, key), text),
      el("div", { class: "row" }, button(t("save"), save), button(t("erase"), erase), status),
    );
  }

  /** Says what was done on a note's card, or else on the first card, and moves the focus to its `control`. */
  function report(key, message, control) {
    const card = [...list.children].find(({ dataset }) => dataset.key === key) ?? list.firstElementChild;
    fill(card.querySelector("[role=status]"), message);
    card.querySelector(control).focus();
  }

  async function refresh() {
    const { notes } = await api.get("notes");
    fill(list, adder(), notes.map(editor));
  }

  await refresh();
  dialog(t("notes"), quiet(t("aboutNotes")), list);
}
