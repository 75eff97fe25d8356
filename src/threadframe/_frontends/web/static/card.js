// Draws one table's card: the table as it was read, and its warnings with their remedies.
import { encodingPicker, readingForm, typeLabel } from "./card_form.js";
import { button, el, errorBox, fill, quiet, warningBox } from "./dom.js";
import { grid } from "./grid.js";
import { t } from "./words.js";

const NAMED_COLUMNS = 60;
const SUGGESTED_COLUMNS = 8;

/** The card that was just corrected. All cards are then drawn afresh, and this one carries on where it was. */
let resumed = null;

/** Makes a table's card. `redraw` draws all the data again, which a correction may have changed anywhere. */
export function tableCard(api, table, open, redraw) {
  const resume = resumed?.table === table.name ? resumed : null;
  const size = [table.rows !== null && t("rows", { n: table.rows }), table.source].filter(Boolean).join(" · ");
  const columns = table.columns.slice(0, NAMED_COLUMNS).map(({ name, type }) => `${name} (${typeLabel(type)})`);
  const parts = new Map(
    table.notices.map(({ message }) => [message, { text: el("span", {}, message), buttons: el("div", { class: "row remedies" }) }]),
  );
  const privacy = el("div");
  const form = el("div");
  const status = el("div", { "aria-live": "polite" });
  const reading = el("details", { class: "reading", hidden: true, ontoggle: () => reading.open && showForm() });
  fill(reading, el("summary", {}, t("correctReading")), form);
  const details = el(
    "details",
    { open: open || Boolean(resume), ontoggle: () => details.open && showTable() },
    el("summary", {}, el("b", {}, table.name), " ", el("span", { class: "quiet" }, size)),
    quiet(columns.join(", ") + (table.columns.length > columns.length ? ", …" : "")),
    table.notices.filter(({ kind }) => kind === "read").map(({ message }) => quiet("· ", message)),
    table.engine && quiet(t("inPlace", { engine: table.engine })),
  );
  const warnings = table.notices
    .filter(({ kind }) => kind !== "read")
    .map(({ message }) => warningBox(Object.values(parts.get(message))));
  const root = el("section", { class: "card" }, details, warnings, status);

  const correct = async (change) => {
    const key = "header_row" in change ? "header_row" : document.activeElement?.dataset.key;
    const carryOn = async () => {
      resumed = { table: table.name, inForm: reading.open, key };
      await redraw().finally(() => (resumed = null));
    };
    if (!(await sendCorrection(api, table.name, change, root, status, carryOn)) && reading.open) {
      await drawForm();
      focus(key);
    }
  };
  const focus = (key) => (root.querySelector(`[data-key="${key}"]`) ?? details.firstChild).focus();
  const pick = async (key) => {
    details.open = reading.open = true;
    await showForm();
    focus(key);
  };

  const loadCard = once(async () => {
    const card = await api.get("card", { table: table.name });
    if (!card) return null;
    for (const remedy of card.remedies) {
      const apply = () => (remedy.pick ? pick(remedy.pick) : correct(remedy.change));
      const warning = parts.get(remedy.message);
      warning?.text.replaceChildren(remedy.doubt);
      warning?.buttons.append(button(remedy.label, apply));
    }
    fill(privacy, privacyView(card, correct));
    reading.hidden = false;
    return card;
  });
  const showTable = once(async () => {
    details.append(grid(api, { name: table.name, partial: table.engine && true }, { count: 5 }), privacy, reading);
    await loadCard();
  });
  const drawForm = async () => {
    const raw = await api.get("card/rows", { table: table.name }).catch((error) => ({ error: error.message }));
    fill(form, readingForm(table, await loadCard(), raw, correct));
  };
  const showForm = once(drawForm);

  const start = async () => {
    if (details.open) await showTable();
    else if (warnings.length) await loadCard();
    if (resume) await (resume.inForm ? pick(resume.key) : focus(resume.key));
  };
  start().catch((error) => fill(status, errorBox(error.message)));
  return root;
}

/** Makes a card for each file that could not be decoded, on which its encoding can be picked. */
export function undecodedCards(api, redraw) {
  const card = (name) => {
    const status = el("div", { "aria-live": "polite" });
    const correct = (change) => sendCorrection(api, name, change, root, status, redraw);
    const root = el("section", { class: "card" }, encodingPicker(t("encodingOf", { name }), "", correct), status);
    return root;
  };
  const cards = el("div");
  api.get("card/undecoded").then(
    (names) => fill(cards, names.map(card)),
    (error) => fill(cards, errorBox(error.message)),
  );
  return cards;
}

/** Sends a correction, redraws, and resolves to whether it was kept. Progress and a refusal are shown in `status`. */
async function sendCorrection(api, table, change, card, status, redraw) {
  fill(status, el("span", { class: "working" }, t("reading")));
  card.inert = true;
  try {
    await api.post("card", { table, change });
    await redraw();
    return true;
  } catch (error) {
    fill(status, errorBox(error.message)).scrollIntoView({ block: "nearest" });
    return false;
  } finally {
    card.inert = false;
  }
}

function privacyView({ columns, kept }, correct) {
  const hidden = columns.filter((column) => column.is_private).map(({ name }) => name);
  const suggested = columns.filter((column) => column.looks_personal && !column.is_private).slice(0, SUGGESTED_COLUMNS);
  const hide = ({ name }) => button(t("hideColumn", { name }), () => correct({ private: [...(kept.private ?? []), name] }));
  return [
    hidden.length > 0 && quiet(t("privateColumns", { names: hidden.join(", ") })),
    suggested.length > 0 && el("div", { class: "row" }, el("span", { class: "quiet" }, t("looksPersonal")), suggested.map(hide)),
  ];
}

/** Returns a function that runs `action` the first time, and from then on gives the same promise. */
function once(action) {
  let result = null;
  return () => (result ??= action());
}
