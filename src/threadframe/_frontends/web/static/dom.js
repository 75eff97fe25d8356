// Builds elements and dialogs. Only text nodes are used, so nothing that a user or a model wrote can become markup.
import { language, t } from "./words.js";

const SVG_TAGS = ["svg", "rect", "line", "text", "title"];
let serverAlerts = [];

export const $ = (id) => document.getElementById(id);
export const addressOf = (thread, turn) => `#${new URLSearchParams(turn ? { thread, turn } : { thread })}`;

/** Makes an element. An attribute that starts with "on" is a listener, and a false or null one is left out. */
export function el(tag, attributes = {}, ...children) {
  const isSvg = SVG_TAGS.includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), guarded(value));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

/** Replaces a node's children. They may be nested in arrays, and falsy ones are left out. */
export function fill(node, ...children) {
  const focused = document.activeElement;
  if (node.contains(focused)) queueMicrotask(() => recoverFocus(focused));
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** If nothing has the focus, gives it back to `former`, or else to the open dialog or the question box. */
export function recoverFocus(former) {
  if (document.activeElement !== document.body) return;
  const fallback = [...document.querySelectorAll("dialog[open]")].at(-1) ?? $("question");
  (former?.isConnected ? former : fallback).focus({ preventScroll: true });
}

/** Opens or closes the list of threads, which on a narrow screen covers the conversation. */
export function showMenu(shown) {
  const hadFocus = $("side").contains(document.activeElement) && document.body.classList.contains("menu");
  document.body.classList.toggle("menu", shown);
  document.querySelector("main").inert = shown;
  $("menu").ariaExpanded = shown;
  if (shown) $("new").focus();
  else if (hadFocus) $("menu").focus();
}

export const button = (text, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, text);
export const quiet = (...text) => el("p", { class: "quiet" }, text);
export const warningBox = (text) => el("div", { class: "caution" }, el("b", {}, t("check")), " ", text);
export const errorBox = (text) => el("div", { class: "fault" }, el("b", {}, t("problem")), " ", text);

/** Wraps an action so that its failure is shown to the user. */
export function guarded(action) {
  return async (...args) => {
    try {
      return await action(...args);
    } catch (error) {
      if (error.name !== "AbortError") showError(error);
    }
  };
}

/** Shows an error where the user is looking: in the open dialog, or else above the question box. */
export function showError({ message, wording }) {
  const area = alertArea();
  if (area === $("alert")) {
    serverAlerts = wording ? [{ view: errorBox, wording }] : [];
    showMenu(false);
  }
  fill(area, errorBox(message));
  area.scrollIntoView({ block: "nearest" });
}

export function clearError() {
  if (alertArea() === $("alert")) serverAlerts = [];
  fill(alertArea());
}

/** Shows the server's messages above the question box. Each has a `view`, and a `wording` in each language. */
export function showAlerts(alerts) {
  serverAlerts = alerts;
  fill($("alert"), alerts.map(({ view, wording }) => view(wording[language])));
}

export const currentAlerts = () => serverAlerts;

function alertArea() {
  return [...document.querySelectorAll("dialog[open] [role=alert]")].at(-1) ?? $("alert");
}

/** Opens a modal dialog, which removes itself when it is closed. */
export function dialog(title, ...content) {
  const close = button(t("close"), () => box.close());
  const heading = el("header", { class: "row spread" }, el("h2", {}, title), close);
  const box = el("dialog", { "aria-label": title, tabindex: -1 }, heading, el("div", { role: "alert" }), content);
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}

/** Asks in a dialog, and resolves to the key of the label that was pressed, or to "". The last one destroys. */
export function choice(title, question, labels) {
  return new Promise((resolve) => {
    const buttons = Object.entries(labels).map(([key, label]) => button(label, () => box.close(key)));
    buttons.at(-1).className = "danger";
    const box = dialog(title, question, el("div", { class: "row actions" }, buttons));
    box.addEventListener("close", () => resolve(box.returnValue));
  });
}

/** Asks in a dialog, and resolves to whether the user agreed. */
export async function confirmed(title, text) {
  return (await choice(title, el("p", {}, text), { yes: title })) === "yes";
}

export function progressView({ message, done, total }) {
  const share = total ? ` ${Math.floor((100 * done) / total)}%` : "";
  return [quiet(message + share), total && el("progress", { value: done, max: total, "aria-label": message })];
}
