// Draws a thread's files, and each table as it was read.
import { tableCard, undecodedCards } from "./card.js";
import { button, confirmed, el, errorBox, quiet } from "./dom.js";
import { t } from "./words.js";

const OPEN_TABLES = 4;

/** Makes a button that opens the browser's file chooser. */
export function filePicker(label, onFiles, attributes) {
  const onchange = async ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) await onFiles(files);
  };
  const input = el("input", { type: "file", multiple: true, hidden: true, onchange });
  return [input, button(label, () => input.click(), attributes)];
}

/**
 * Draws the data. `actions` has `add`, `sample` and `remove`, the element `outcomes` that lists the dropped files,
 * and `ask` where starter questions are wanted.
 */
export function dataView(api, data, actions) {
  const chip = ({ id, name, sample }) => {
    const shown = sample ? t("sampleShop") : name;
    const remove = async () => {
      if (await confirmed(t("removeFile"), t("sureRemove", { name: shown }))) await actions.remove(id);
    };
    const attributes = { class: "plain", "aria-label": t("remove", { name: shown }) };
    return el("span", { class: "chip file" }, shown, button("×", remove, attributes));
  };
  if (!data.has_tables) {
    const waiting = data.given.length > 0 && [el("div", { class: "row" }, data.given.map(chip)), quiet(t("settingsWait"))];
    return [welcomeView(actions), actions.outcomes, waiting];
  }
  const starter = (parts) => {
    const question = t(`starter.${parts.kind}`, parts);
    return button(question, () => actions.ask(question));
  };
  const tables = data.tables ?? [];
  return [
    actions.ask && el("h1", {}, t("readAs")),
    el("div", { class: "row" }, data.given.map(chip), filePicker(t("addFiles"), actions.add)),
    actions.outcomes,
    data.error && errorBox(data.error),
    data.problems?.map(({ message }) => errorBox(message)),
    data.today && quiet(t("today", { day: data.today })),
    actions.ask && el("div", { class: "row starters" }, data.starters?.map(starter)),
    data.problems?.length > 0 && undecodedCards(api, actions.redraw),
    tables.map((table, index) => tableCard(api, table, index < OPEN_TABLES, actions.redraw)),
    data.documents?.length > 0 && quiet(t("documents", { names: data.documents.map((d) => d.source).join(", ") })),
  ];
}

function welcomeView({ add, sample }) {
  return [
    el("h1", {}, t("welcome")),
    el("p", {}, t("promise")),
    el(
      "div",
      { class: "drop" },
      el("b", {}, t("dropHere")),
      el("div", { class: "row" }, filePicker(t("chooseFiles"), add, { class: "primary" }), button(t("trySample"), sample)),
      quiet(t("kinds")),
    ),
  ];
}
