// The dialog that charts a thread's tokens and cost.
import { dialog, el, quiet } from "./dom.js";
import { t } from "./words.js";

const WIDTH = 600;
const MARGIN = 26;
const WIDEST_BAR = 40;
const dollars = (cost) => (cost === null ? "?" : `$${cost.toFixed(4)}`);

export async function showUsage(api) {
  const { turns, total, budget } = await api.get("usage");
  const costs = turns.map((turn) => turn.cost_usd ?? 0);
  const cells = (tag, texts) => el("tr", {}, texts.map((text) => el(tag, { class: "numeric" }, text.toLocaleString())));
  const row = (turn) => cells("td", [turn.number, turn.largest, turn.input_tokens, turn.output_tokens, dollars(turn.cost_usd)]);
  dialog(
    t("usage"),
    el("p", {}, t("usageTotal", { sent: total.input_tokens, got: total.output_tokens, cost: dollars(total.cost_usd) })),
    total.estimated && quiet(t("estimated")),
    el("b", {}, t("largest")),
    bars(turns, turns.map((turn) => turn.largest), { height: 170, label: t("largest"), budget }),
    costs.some(Boolean) && [
      el("b", {}, t("costUpTo", { cost: dollars(Math.max(...costs)) })),
      bars(turns, costs, { height: 90, label: t("cost"), kind: "cost" }),
    ],
    el(
      "details",
      { class: "answer" },
      el("summary", { class: "quiet" }, t("figures")),
      el("table", {}, cells("th", ["turn", "largest", "sent", "got", "cost"].map((key) => t(key))), turns.map(row)),
    ),
  );
}

function bars(turns, values, { height, label, budget, kind }) {
  const step = Math.min(WIDEST_BAR, WIDTH / turns.length);
  const top = Math.max(budget ?? 0, ...values) || 1;
  const y = (value) => height - MARGIN - (value / top) * (height - 2 * MARGIN);
  const bar = (value, index) => [
    el(
      "rect",
      { class: kind, x: index * step, y: y(value), width: step * 0.8, height: y(0) - y(value) },
      el("title", {}, value.toLocaleString(undefined, { maximumFractionDigits: 4 })),
    ),
    index % Math.ceil(turns.length / 12) === 0 && el("text", { x: index * step, y: height - 4 }, `${turns[index].number}`),
  ];
  return el(
    "svg",
    { class: "usage", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label },
    values.map(bar),
    budget && [
      el("line", { x1: 0, x2: WIDTH, y1: y(budget), y2: y(budget) }),
      el("text", { x: 0, y: y(budget) - 6 }, t("budget", { n: budget })),
    ],
  );
}
