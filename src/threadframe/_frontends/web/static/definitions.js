// The dialog in which definitions are listed, tried, changed and handed over.
import { saveFile } from "./api.js";
import { addressOf, button, clearError, confirmed, dialog, el, errorBox, fill, quiet, warningBox } from "./dom.js";
import { plainGrid } from "./grid.js";
import { t } from "./words.js";

const NEW = "";
const NAMED_COLUMNS = 60;
// What each open form holds, by its definition's label. It outlasts a redrawing of the list, and the dialog.
const drafts = new Map();

export async function showDefinitions(api) {
  const body = el("div", {}, el("p", { class: "quiet working" }, t("reading")));
  const outcome = el("div", { role: "status", tabindex: -1, class: "outcome" });
  const box = dialog(t("definitions"), quiet(t("aboutDefinitions")), outcome, body);
  let listing;

  /** Draws the list afresh. `report` says what has just been done. */
  async function refresh(report) {
    listing = await api.get("definitions");
    fill(
      body,
      listing.warning && warningBox(listing.warning),
      outdatedView(listing, () => box.close()),
      [null, ...listing.definitions].map(card),
      exportView(api),
    );
    if (!report) return;
    clearError();
    fill(outcome, report).focus();
  }

  /** Draws one definition, or with none the place to add one. */
  function card(definition) {
    const key = definition?.label ?? NEW;
    const root = el("section", { class: definition && "card", "aria-label": definition?.label ?? t("addDefinition") });
    const draw = () => {
      const form = drafts.has(key) && formView(api, listing, drafts.get(key), { isNew: !definition, onSaved, onCancel });
      if (definition) return fill(root, summaryView(definition, form, edit, () => erase(definition)));
      root.className = form ? "card" : "";
      return fill(root, form || button(t("addDefinition"), edit, { class: "primary" }));
    };
    const edit = () => {
      const { name = "", table = listing.tables[0]?.name, sql = "", meaning = "" } = definition ?? {};
      drafts.set(key, { name, table: table ?? "", sql, meaning });
      draw().querySelector("input, textarea").focus();
    };
    const onCancel = () => {
      drafts.delete(key);
      draw().querySelector("button").focus();
    };
    const onSaved = ({ label, effects }) => {
      drafts.delete(key);
      return refresh(el("p", { class: "defined" }, [t("definitionSaved", { label }), ...effects].join(" ")));
    };
    return draw();
  }

  async function erase({ name, table, label }) {
    if (!(await confirmed(t("erase"), t("sureEraseDefinition", { label })))) return;
    await api.post("definitions/forget", { name, table });
    await refresh(el("p", { class: "defined" }, t("definitionErased", { label })));
  }

  await refresh().catch((error) => fill(body, errorBox(error.message)));
}

function summaryView({ label, origin, meaning, sql, own, left_out }, form, edit, erase) {
  return [
    el("div", { class: "row spread" }, el("b", {}, label), el("span", { class: "quiet" }, origin)),
    left_out && warningBox(`${t("leftOut")} ${left_out}`),
    form || [
      meaning && el("p", {}, meaning),
      el("pre", {}, sql),
      el("div", { class: "row" }, button(t(own ? "edit" : "override"), edit), own && button(t("erase"), erase)),
    ],
  ];
}

/** Draws the form for `draft`, and writes what is typed into it. Only a new one's name and table can be chosen. */
function formView(api, { tables, definitions }, draft, { isNew, onSaved, onCancel }) {
  const result = el("div", { "aria-live": "polite" });
  const hint = quiet();
  let isBusy = false;

  const showHint = () => {
    const columns = tables.find(({ name }) => name === draft.table)?.columns.slice(0, NAMED_COLUMNS);
    const names = tables.map(({ name }) => name).join(", ");
    if (draft.table) fill(hint, t("columnHint"), " ", columns && t("columnsAre", { names: columns.join(", ") }));
    else fill(hint, t("tableHint", { names }));
  };
  const field = (name, control) => {
    control.value = draft[name];
    control.addEventListener("input", () => {
      draft[name] = control.value;
      result.querySelector(".preview")?.remove();
      showHint();
    });
    return el("label", { class: "field" }, t(`definition.${name}`), control);
  };
  const tableChoice = () => {
    const names = [...tables, ...definitions.filter(({ table }) => !table)].map(({ name }) => name);
    const options = [...new Set([...names, draft.table])].filter(Boolean);
    const option = (value) => el("option", { value }, t("columnOf", { table: value }));
    return el("select", {}, options.map(option), el("option", { value: "" }, t("newTable")));
  };

  /** Sends the draft. An error is shown here, and the fields stay as they are. */
  const send = async (route, onReply) => {
    if (isBusy) return;
    isBusy = true;
    fill(result, el("p", { class: "quiet working" }, t("computing")));
    try {
      await onReply(await api.post(route, draft));
    } catch (error) {
      fill(result, errorBox(error.message));
    } finally {
      isBusy = false;
      result.scrollIntoView({ block: "nearest" });
    }
  };
  const showPreview = (reply) => {
    const sheet = fill(result, previewView(reply)).querySelector(".sheet");
    // A column's "before" and "after" come last, and on a phone there is no room for all.
    if (sheet && draft.table) sheet.scrollLeft = sheet.scrollWidth;
  };
  const preview = () => send("definitions/preview", showPreview);
  const onsubmit = async (event) => {
    event.preventDefault();
    const label = [draft.table, draft.name.trim()].filter(Boolean).join(".").toLowerCase();
    const namesake = isNew && definitions.find((other) => other.label.toLowerCase() === label);
    if (namesake && !(await confirmed(t("replace"), t("sureReplace", namesake)))) return;
    await send("definitions", onSaved);
  };

  showHint();
  return el(
    "form",
    { onsubmit },
    isNew && [field("name", el("input", { placeholder: t("definitionNameHint") })), field("table", tableChoice())],
    field("sql", el("textarea", { rows: 3, class: "sql", spellcheck: "false", autocapitalize: "off" })),
    hint,
    field("meaning", el("textarea", { rows: 2, placeholder: t("noteTextHint") })),
    el("div", { class: "row" }, button(t("preview"), preview), el("button", { class: "primary" }, t("save")), button(t("cancel"), onCancel)),
    result,
  );
}

function previewView({ effects, page }) {
  return el("div", { class: "preview" }, el("p", {}, effects.join(" ")), page.rows.length > 0 && plainGrid(page, t("preview")), quiet(t("notSavedYet")));
}

function outdatedView({ outdated, outdated_count }, onLeave) {
  const item = ({ thread_id, turn, question, definitions }) => {
    const link = el("a", { href: addressOf(thread_id, turn), onclick: onLeave }, question);
    return el("li", {}, link, " ", el("span", { class: "quiet" }, `${thread_id} · ${definitions.join(", ")}`));
  };
  const summary = el("summary", {}, t("outdated", { n: outdated_count }));
  return outdated_count > 0 && el("details", { class: "caution" }, summary, el("ul", { class: "outdated" }, outdated.map(item)));
}

function exportView(api) {
  const withPrivate = el("input", { type: "checkbox" });
  const result = el("div", { "aria-live": "polite" });
  const download = async () => {
    const { text, warnings } = await api.get("definitions/export", { with_private: withPrivate.checked });
    saveFile("threadframe.toml", new Blob([text], { type: "application/toml" }));
    fill(result, warnings.map(warningBox)).scrollIntoView({ block: "nearest" });
  };
  return el(
    "section",
    {},
    el("h3", {}, t("handOver")),
    quiet(t("aboutHandOver")),
    el("div", { class: "row" }, el("label", {}, withPrivate, " ", t("withPrivate")), button(t("downloadSettings"), download)),
    result,
  );
}
