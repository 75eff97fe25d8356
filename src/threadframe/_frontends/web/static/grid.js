// A table of any size. The server sorts and pages it.
import { button, caution, el, fault, fill, quiet } from "./dom.js";
import { t } from "./words.js";

const LONG_TEXT = 40;

/** `source` names the table to the server. `found` is a row and a column to point out. */
export function grid(api, source, { title = "", found = null, count = 10 } = {}) {
  const view = { first: found ? found.row - (found.row % count) : 0, sort: null, descending: false };
  const root = el("div", { class: "grid" }, quiet(t("loading")));
  const query = () => ({ ...source, ...view });
  let asked = 0;

  async function show(change = {}, focus = null) {
    Object.assign(view, change);
    const mine = ++asked;
    const page = await api.get("table", { ...query(), count }).catch((error) => ({ error: error.message }));
    if (mine !== asked) return;
    if (page.error) return void fill(root, fault(page.error));
    const name = title || source.name;
    fill(
      root,
      title && el("b", {}, title),
      page.text ? el("pre", {}, page.text) : el("div", { class: "sheet" }, table(page, name)),
      page.cut && caution(page.cut),
      bar(page, name),
    );
    root.querySelector(`[data-key="${focus}"]`)?.focus();
    root.querySelector(".found")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function table(page, name) {
    const heading = ({ name, numeric }, place) => {
      const direction = view.sort === place && (view.descending ? "descending" : "ascending");
      const next = { first: 0, sort: direction === "descending" ? null : place, descending: direction === "ascending" };
      const sort = button(name, () => show(next, place), { "data-key": place, title: t("sort") });
      return el("th", { scope: "col", class: numeric && "numeric", "aria-sort": direction }, sort);
    };
    const cell = (row) => (text, place) => {
      const isFound = view.sort === null && found?.row === view.first + row && found.column === place;
      const kinds = [page.columns[place].numeric && "numeric", text.length > LONG_TEXT && "long", isFound && "found"];
      return el("td", { class: kinds.filter(Boolean).join(" ") }, text);
    };
    return el(
      "table",
      { "aria-label": name },
      el("thead", {}, el("tr", {}, page.columns.map(heading))),
      el("tbody", {}, page.rows.map((cells, row) => el("tr", {}, cells.map(cell(row))))),
    );
  }

  function bar({ total, rows, unshown }, name) {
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
