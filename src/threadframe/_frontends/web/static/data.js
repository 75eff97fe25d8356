// Draws a thread's files, and each table as it was read.
import { button, confirmed, el, errorBox, fill, quiet, warningBox } from "./dom.js";
import { grid } from "./grid.js";
import { t } from "./words.js";

const OPEN_TABLES = 4;
const NAMED_COLUMNS = 60;
const COLUMN_TYPES = [
  [/date|time/i, "date"],
  [/bool/i, "yesNo"],
  [/int|float|double|dec|num|real/i, "number"],
];

/** Makes a button that opens the browser's file chooser. */
export function filePicker(label, onFiles, attributes) {
  const onchange = async ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) await onFiles(files);
  };
  const input = el("input", { type: "file", multiple: true, hidden: true, onchange });
  return [input, button(label, () => input.click(), { "data-picker": true, ...attributes })];
}

/** Draws `dataView` in `box`. If that takes away what had the focus, the focus moves to the file chooser. */
export function fillData(box, api, data, actions) {
  const focused = box.contains(document.activeElement) && document.activeElement;
  fill(box, dataView(api, data, actions));
  if (focused) (focused.isConnected ? focused : box.querySelector("[data-picker]")).focus({ preventScroll: true });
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
    tables.map((table, index) => tableView(api, table, index < OPEN_TABLES)),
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

function tableView(api, table, open) {
  const size = [table.rows !== null && t("rows", { n: table.rows }), table.source].filter(Boolean).join(" · ");
  const typeLabel = (type) => t(`type.${COLUMN_TYPES.find(([pattern]) => pattern.test(type))?.[1] ?? "text"}`);
  const columns = table.columns.slice(0, NAMED_COLUMNS).map(({ name, type }) => `${name} (${typeLabel(type)})`);
  const ontoggle = () => {
    if (!details.open || details.querySelector(".grid")) return;
    details.append(grid(api, { name: table.name, partial: table.engine && true }, { count: 5 }));
  };
  const details = el(
    "details",
    { open, ontoggle },
    el("summary", {}, el("b", {}, table.name), " ", el("span", { class: "quiet" }, size)),
    quiet(columns.join(", ") + (table.columns.length > columns.length ? ", …" : "")),
    table.notices.filter(({ kind }) => kind === "read").map(({ message }) => quiet("· ", message)),
    table.engine && quiet(t("inPlace", { engine: table.engine })),
  );
  const warnings = table.notices.filter(({ kind }) => kind !== "read");
  return el("section", { class: "card" }, details, warnings.map(({ message }) => warningBox(message)));
}
