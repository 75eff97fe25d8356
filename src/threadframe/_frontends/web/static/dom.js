// Elements are only ever built from text nodes, so nothing that a user or a model wrote can become markup.
import { t } from "./words.js";

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  const drawn = ["svg", "rect", "line", "text", "title"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), guarded(value));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const button = (text, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, text);
export const quiet = (...text) => el("p", { class: "quiet" }, text);
export const caution = (text) => el("div", { class: "caution" }, el("b", {}, t("check")), " ", text);
export const fault = (text) => el("div", { class: "fault" }, el("b", {}, t("problem")), " ", text);

/** A failure is shown where the user is looking. */
export function guarded(action) {
  return async (...given) => {
    try {
      return await action(...given);
    } catch (error) {
      if (error.name !== "AbortError") complain(error.message);
    }
  };
}

export function complain(message) {
  const place = [...document.querySelectorAll("dialog[open] [role=alert]")].at(-1) ?? $("alert");
  fill(place, message && fault(message));
  if (message) place.scrollIntoView({ block: "nearest" });
}

export function dialog(title, ...content) {
  const close = button(t("close"), () => box.close());
  const heading = el("header", { class: "row spread" }, el("h2", {}, title), close);
  const box = el("dialog", { "aria-label": title }, heading, el("div", { role: "alert" }), content);
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}

export function confirmed(title, text) {
  return new Promise((resolve) => {
    const yes = button(title, () => box.close("yes"), { class: "danger" });
    const box = dialog(title, el("p", {}, text), el("div", { class: "row actions" }, yes));
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });
}

export function progressOf({ message, done, total }) {
  const share = total ? ` ${Math.floor((100 * done) / total)}%` : "";
  return [quiet(message + share), total && el("progress", { value: done, max: total, "aria-label": message })];
}
