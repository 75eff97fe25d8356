// Draws a finished turn, the one under way, and where a number came from.
import { button, dialog, el, errorBox, fill, progressView, quiet, warningBox } from "./dom.js";
import { grid } from "./grid.js";
import { t } from "./words.js";

/** Draws a stored turn. `turn` comes from `TurnView.to_page_json`, with the answer's tree added. */
export function turnView(api, turn) {
  const turnQuery = { turn: turn.number, turn_id: turn.id };
  const charts = Array.from({ length: turn.charts }, (_, place) => ({ ...turnQuery, place }));
  const files = turn.files.map((name, place) => button(`↓ ${name}`, () => api.download("file", { ...turnQuery, place })));
  const view = el(
    "article",
    { class: "turn", "data-number": turn.number, "data-id": turn.id },
    el("header", {}, el("h2", {}, turn.question), el("span", { class: "quiet" }, String(turn.number))),
    turn.subject && el("p", { class: "quiet subject" }, turn.subject),
    answerView(turn.answer, (place, text) => showOrigin(api, { ...turnQuery, place }, text)),
    turn.untraced.length > 0 && errorBox(t("untraced", { numbers: turn.untraced.join("; ") })),
    turn.defined.map((text) => el("p", { class: "defined" }, text)),
    el("div", { class: "warnings" }),
    charts.map((query) => api.image("chart", query, t("chartFor", { question: turn.question }))),
    turn.results.map(({ name, title }) => grid(api, { ...turnQuery, name }, { title })),
    files.length > 0 && el("div", { class: "row" }, files),
    el("div", { class: "used" }),
    turn.cells.length > 0 &&
      el(
        "details",
        {},
        el("summary", { class: "quiet" }, [t("code"), ...turn.sources].join(" · ")),
        turn.cells.map(cellView),
      ),
  );
  return updateTurnView(view, turn);
}

/** Draws what can change after a turn is stored: its warnings, and its definitions, which may be erased. */
export function updateTurnView(view, { warnings, definitions }) {
  const used = view.querySelector(".used");
  const open = used.querySelector("details")?.open;
  const names = [...new Set(definitions.map(({ name }) => name))].join(", ");
  const summary = el("summary", { class: "quiet" }, t("usedDefinitions", { names }));
  fill(view.querySelector(".warnings"), warnings.map(warningBox));
  fill(used, definitions.length > 0 && el("details", { open }, summary, quiet(t("asTheyWere")), definitions.map(usedView)));
  return view;
}

const usedView = ({ name, table, meaning, sql }) => [
  el("p", {}, el("b", {}, table ? `${table}.${name}` : name), " ", sql ? meaning : t("sinceErased")),
  sql && el("pre", {}, sql),
];

export function jobView(job, askAgain) {
  const again = button(t("askAgain"), () => askAgain(job.question));
  return el(
    "article",
    { class: "turn", "aria-busy": String(!job.ended) },
    el("header", {}, el("h2", {}, job.question)),
    job.ended
      ? [job.error ? errorBox(job.error) : quiet(t("stopped")), again]
      : [
          job.cells.map(cellView),
          answerView(job.draft),
          el("p", { class: "quiet working" }, t(job.stage)),
          job.progress && progressView(job.progress),
        ],
  );
}

const cellView = ({ code, failed }) => el("pre", { class: failed && "failed", title: failed && t("cellFailed") }, code);

function answerView(tree, onNumber) {
  const build = (node) => {
    if (typeof node === "string") return node;
    const [tag, attributes, ...children] = node;
    if (tag !== "number") return el(tag, attributes, children.map(build));
    const [text] = children;
    return button(text, () => onNumber(attributes.place, text), numberAttributes(attributes));
  };
  return el("div", { class: "answer" }, tree.map(build));
}

function numberAttributes({ untraced, quoted }) {
  if (untraced) return { class: "number untraced", title: t("origin.untraced") };
  if (quoted) return { class: "number quoted", title: t("quoted") };
  return { class: "number", title: t("findOrigin") };
}

async function showOrigin(api, query, text) {
  const origin = await api.get("origin", query);
  const { kind, turn, turn_id, result, row, column, value } = origin;
  const sentence = t(`origin.${kind}`, { turn, n: value, day: origin.day });
  dialog(
    t("originOf", { number: text }),
    kind === "untraced" ? errorBox(sentence) : el("p", {}, sentence),
    kind === "value" && [el("p", { class: "figure" }, value), quiet(origin.label)],
    !["value", "rows"].includes(kind) && value && [origin.label && el("b", {}, origin.label), el("pre", {}, value)],
    result && grid(api, { turn, turn_id, name: result }, { found: row === null ? null : { row, column }, count: 5 }),
    origin.code && [el("b", {}, t("code")), el("pre", {}, origin.code), quiet(t("checkCode"))],
  );
}
