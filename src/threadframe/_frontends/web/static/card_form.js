// Draws the form on a table's card, which corrects how the table is read. Each choice takes effect at once.
import { button, el, errorBox, quiet } from "./dom.js";
import { t } from "./words.js";

const COLUMN_TYPES = [
  [/date|time/i, "date"],
  [/bool/i, "yesNo"],
  [/int|float|double|dec|num|real/i, "number"],
];
const ENCODINGS = ["utf-8", "utf-16", "cp949", "cp932", "gb18030", "cp950", "cp1252", "cp1250", "cp1251"];
const DATE_ORDERS = {
  "": { day_first: null, year_first: null },
  dmy: { day_first: true, year_first: null },
  mdy: { day_first: false, year_first: null },
  ymd: { day_first: null, year_first: true },
};

/** Returns the word for a type that pandas or a database names. */
export const typeLabel = (type) => t(`type.${COLUMN_TYPES.find(([pattern]) => pattern.test(type))?.[1] ?? "text"}`);

/** Draws the form. `raw` has the file's first rows, and `correct` takes the settings to change. */
export function readingForm(table, card, raw, correct) {
  const { kept } = card;
  const order = kept.year_first ? "ymd" : { true: "dmy", false: "mdy" }[kept.day_first];
  // What is private stays so: that is taken back column by column.
  const undoable = Object.keys(kept).filter((name) => name !== "private");
  const reset = () => correct(Object.fromEntries(undoable.map((name) => [name, null])));
  const setOrder = (value) => correct(DATE_ORDERS[value]);
  const setTotals = (value) => correct({ totals: value || null });
  return [
    quiet(t("correctionsHold")),
    raw.error ? errorBox(raw.error) : rawRows(raw, correct),
    el(
      "div",
      {},
      el("label", {}, t("dateOrder"), picker("order", ["dmy", "mdy", "ymd"], order, setOrder)),
      el("label", {}, t("totalRows"), picker("totals", ["drop", "keep"], kept.totals, setTotals)),
      encodingPicker(t("encoding"), kept.encoding, correct),
    ),
    columnChoices(table, card, correct),
    quiet(t("privateMeans")),
    undoable.length > 0 && button(t("resetReading"), reset),
  ];
}

export function encodingPicker(label, chosen, correct) {
  return el("label", {}, label, " ", picker("encoding", ENCODINGS, chosen, (value) => correct({ encoding: value || null })));
}

function rawRows({ rows, header_row: header }, correct) {
  const row = (cells, index) => {
    const n = index + 1;
    const pick = button(String(n), () => correct({ header_row: n }), {
      "aria-label": t("useAsHeader", { n }),
      "aria-pressed": String(n === header),
      "data-key": n === (header || 1) && "header_row",
      disabled: !cells.some(Boolean),
    });
    const cell = (text) => el("td", {}, text);
    return el("tr", { class: n === header && "header-row" }, el("th", { scope: "row" }, pick), cells.map(cell));
  };
  return [
    quiet(t("rawRows")),
    sheet("raw", el("table", { "aria-label": t("rawRows") }, el("tbody", {}, rows.map(row)))),
    header > 0 && button(t("noHeader"), () => correct({ header_row: 0 })),
  ];
}

function columnChoices(table, { columns, kept }, correct) {
  const types = new Map(table.columns.map(({ name, type }) => [name, type]));
  const chosenTypes = new Map(Object.entries(kept.types ?? {}));
  const row = ({ name, is_private: checked, is_locked: disabled }, index) => {
    const type = picker("type", ["text", "number", "date"], chosenTypes.get(name), (value) => correct({ types: { [name]: value || null } }));
    type.setAttribute("aria-label", t("columnTypeOf", { name }));
    type.dataset.key = `type-${index}`;
    if (!chosenTypes.has(name)) type.firstChild.append(` (${typeLabel(types.get(name))})`);
    const others = (kept.private ?? []).filter((other) => other !== name);
    const onchange = ({ target }) => correct({ private: target.checked ? [...others, name] : others });
    const label = t("privateColumnOf", { name });
    const box = el("input", { type: "checkbox", checked, disabled, onchange, "aria-label": label, "data-key": `private-${index}` });
    return el("tr", {}, el("td", {}, name), el("td", {}, type), el("td", {}, box));
  };
  const head = el("tr", {}, ["columnName", "columnType", "privateColumn"].map((key) => el("th", { scope: "col" }, t(key))));
  return sheet("plain-grid", el("table", {}, el("thead", {}, head), el("tbody", {}, columns.map(row))));
}

const sheet = (kind, table) => el("div", { class: `grid ${kind}` }, el("div", { class: "sheet" }, table));

/** Makes a list of "Automatic" and some values, whose words are under `key`. */
function picker(key, values, chosen, onPick) {
  const option = (value) => el("option", { value, selected: value === chosen }, t(`${key}.${value}`));
  const onchange = ({ target }) => onPick(target.value);
  return el("select", { onchange, "data-key": key }, el("option", { value: "" }, t("automatic")), values.map(option));
}
