// Draws a table of any size. The server sorts and pages it.
import { button, el, errorBox, fill, quiet, warningBox } from "./dom.js";
import { t } from "./words.js";

const LONG_TEXT = 40;

/** Makes the element of a few rows that are at hand, with no sorting or paging. */
export function plainGrid({ columns, rows }, name) {
  const cell = (tag) => (text, index) => el(tag, { class: columns[index].numeric && "numeric" }, text);
  const head = el("thead", {}, el("tr", {}, columns.map((column) => column.name).map(cell("th"))));
  const body = el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map(cell("td")))));
  return el("div", { class: "grid plain-grid" }, el("div", { class: "sheet", tabindex: 0 }, el("table", { "aria-label": name }, head, body)));
}

/** Makes a table's element. `source` names the table to the server, and `found` is a row and a column to point out. */
export function grid(api, source, { title = "", found = null, count = 10 } = {}) {
  const view = { first: found ? found.row - (found.row % count) : 0, sort: null, descending: false };
  const root = el("div", { class: "grid" }, quiet(t("loading")));
  const failure = el("div", { "aria-live": "polite" });
  const query = () => ({ ...source, ...view });
  let latestRequest = 0;

  async function show(change = {}, focus = null) {
    const wanted = { ...view, ...change };
    const request = ++latestRequest;
    const page = await api.get("table", { ...source, ...wanted, count }).catch((error) => ({ error: error.message }));
    if (request !== latestRequest) return;
    if (page.error) {
      // The rows that are on the page stay.
      if (!root.querySelector(".row")) fill(root);
      root.append(fill(failure, errorBox([page.error, " ", button(t("retry"), () => show(change, focus))])));
      if (focus !== null) failure.querySelector("button").focus();
      return;
    }
    Object.assign(view, wanted);
    const name = title || source.name;
    fill(
      root,
      title && el("b", {}, title),
      page.text ? el("pre", {}, page.text) : el("div", { class: "sheet" }, table(page, name)),
      page.cut && warningBox(page.cut),
      toolbar(page, name),
    );
    root.querySelector(`[data-key="${focus}"]`)?.focus();
    root.querySelector(".found")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function table(page, name) {
    const heading = ({ name, numeric }, index) => {
      const direction = view.sort === index && (view.descending ? "descending" : "ascending");
      const next = { first: 0, sort: direction === "descending" ? null : index, descending: direction === "ascending" };
      const sort = button(name, () => show(next, index), { "data-key": index, title: t("sort") });
      return el("th", { scope: "col", class: numeric && "numeric", "aria-sort": direction }, sort);
    };
    const cell = (row) => (text, index) => {
      const isFound = view.sort === null && found?.row === view.first + row && found.column === index;
      const kinds = [page.columns[index].numeric && "numeric", text.length > LONG_TEXT && "long", isFound && "found"];
      return el("td", { class: kinds.filter(Boolean).join(" ") }, text);
    };
    return el(
      "table",
      { "aria-label": name },
      el("thead", {}, el("tr", {}, page.columns.map(heading))),
      el("tbody", {}, page.rows.map((cells, row) => el("tr", {}, cells.map(cell(row))))),
    );
  }

  function toolbar({ total, rows, unshown }, name) {
    const last = Math.max(0, total - 1 - ((total - 1) % count));
    const step = (key, sign, first) =>
      button(sign, () => first !== view.first && show({ first }, key), {
        class: "plain",
        "data-key": key,
        "aria-label": t(key),
        "aria-disabled": String(first === view.first),
      });
    const save = (kind, label) =>
      button(label, () => api.download("table/file", { ...query(), kind, title: name }), { class: "plain" });
    const copy = async ({ target }) => {
      if (!navigator.clipboard) throw new Error(t("noClipboard"));
      await navigator.clipboard.writeText((await api.get("table/text", query())).text);
      target.textContent = t("copied");
      setTimeout(() => (target.textContent = t("copy")), 1500);
    };
    const range = { first: view.first + 1, last: view.first + rows.length, total };
    return el(
      "div",
      { class: "row quiet" },
      el("span", {}, total > count ? t("rowsOf", range) : t("rows", { n: total })),
      unshown > 0 && el("span", {}, t("unshown", { n: unshown })),
      total > count && [
        step("firstPage", "«", 0),
        step("previousPage", "‹", Math.max(0, view.first - count)),
        step("nextPage", "›", Math.min(last, view.first + count)),
        step("lastPage", "»", last),
      ],
      button(t("copy"), copy, { class: "plain" }),
      !source.partial && [save("csv", "CSV"), save("xlsx", "Excel")],
    );
  }

  root.loaded = show();
  return root;
}
