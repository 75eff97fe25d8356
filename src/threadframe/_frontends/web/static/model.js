// Shows which model answers and how far it has loaded, and has the dialog in which one is chosen.
import { Api } from "./api.js";
import { $, button, clearError, dialog, el, errorBox, fill, quiet, warningBox } from "./dom.js";
import { language, t } from "./words.js";

const KINDS = ["gemini", "server", "local"];
const KEY_PAGE = "https://aistudio.google.com/apikey";
const TERMS_PAGE = "https://ai.google.dev/terms";
const EXAMPLE_ADDRESSES = { openai: "http://localhost:8000/v1", ollama: "http://localhost:11434" };
const server = new Api();
const opener = button("", () => showModelDialog(), { class: "plain" });
const bar = el("progress");
const share = el("span", { class: "quiet" });
let drawn = "";

/** Draws the model's state. Progress alone redraws nothing else, which would take Cancel from under a click. */
export function showModel({ progress, ...model }, head) {
  const state = JSON.stringify([model, Boolean(progress), Boolean(head), language]);
  if (state !== drawn) draw(model, Boolean(progress), head);
  drawn = state;
  if (progress?.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
  fill(share, progress?.total && `${Math.floor(100 * bar.value)}%`);
}

function draw({ name, address, local, may_train, notices, error, key_place }, isLoading, head) {
  const hadFocus = document.activeElement === opener || $("readiness").contains(document.activeElement);
  const destination = el("b", { class: !local && "away" }, t(local ? "staysHere" : "leaves"));
  const label = name && el("span", {}, name.replace(/^local:/, ""), address && ` (${address})`);
  fill($("model"), name ? [destination, " ", label] : t("noModel"), " ", fill(opener, t("model")));
  fill(
    $("readiness"),
    error && errorBox(error),
    (!name || error) && offerView(),
    isLoading && loadingView(),
    !head && [
      may_train && warningBox(t("mayTrain")),
      local && quiet(t("smallModel")),
      key_place && quiet(t(`keyIn.${key_place}`)),
      notices.map((text) => quiet(text)),
    ],
  );
  if (hadFocus) opener.focus();
}

function offerView() {
  const choices = KINDS.map((kind) => button(t(`model.${kind}`), () => showModelDialog(kind)));
  return el("div", { class: "card" }, el("b", {}, t("chooseModel")), quiet(t("setUpModel")), el("div", { class: "row" }, choices));
}

function loadingView() {
  bar.ariaLabel = t("preparingModel");
  const cancel = button(t("cancelModel"), () => server.post("model/cancel"));
  return el("div", { class: "card" }, el("p", {}, el("b", {}, t("preparingModel"))), bar, el("p", { class: "row spread" }, share, cancel));
}

async function showModelDialog(wanted) {
  const saved = await server.get("model");
  const forms = { gemini: geminiForm(saved), server: serverForm(saved), local: localForm() };
  let kind = wanted ?? (KINDS.includes(saved.provider) ? saved.provider : "server");
  const fields = el("div", {}, forms[kind].view);

  function option(name) {
    const onchange = () => {
      kind = name;
      clearError();
      fill(fields, forms[name].view);
    };
    return el("label", {}, el("input", { type: "radio", name: "kind", checked: name === kind, onchange }), t(`model.${name}`));
  }

  async function change(route, body) {
    clearError();
    await server.post(route, body);
    box.close();
    opener.focus();
  }

  async function onsubmit(event) {
    event.preventDefault();
    await change("model", forms[kind].read());
    if (kind === "local") $("readiness").scrollIntoView();
  }

  const options = el("div", { class: "model-kinds", role: "radiogroup", "aria-label": t("chooseModel") }, KINDS.map(option));
  const actions = el(
    "div",
    { class: "row actions" },
    saved.key_place && button(t("forgetKey"), () => change("model/forget-key")),
    el("button", { class: "primary" }, t("useModel")),
  );
  const box = dialog(t("model"), el("form", { class: "model-form", onsubmit }, options, fields, actions));
  (fields.querySelector("input") ?? options.querySelector(":checked")).focus();
}

// Each form has a `view`, and `read`, which returns the choice that it holds.

function geminiForm(saved) {
  const key = keyField(saved, t("geminiKey"), saved.key_account === "gemini");
  const view = [
    el("p", {}, t("aboutGemini"), " ", link(KEY_PAGE, t("getKey"))),
    warningBox([t("mayTrain"), " ", link(TERMS_PAGE, t("googleTerms"))]),
    key.view,
  ];
  return { view, read: () => ({ provider: "gemini", key: key.input.value }) };
}

function serverForm(saved) {
  const option = (value) => el("option", { value, selected: value === saved.provider }, t(`server.${value}`));
  const provider = el("select", { onchange: adapt }, Object.keys(EXAMPLE_ADDRESSES).map(option));
  const address = el("input", { value: saved.address, inputmode: "url", spellcheck: "false" });
  const name = el("input", { value: saved.name, spellcheck: "false" });
  const key = keyField(saved, t("serverKey"), saved.key_account === `${saved.provider} ${saved.address}`);

  function adapt() {
    address.placeholder = EXAMPLE_ADDRESSES[provider.value];
    key.view.hidden = provider.value === "ollama";
  }

  adapt();
  const view = [
    el("p", {}, t("aboutServer")),
    field(t("serverAddress"), address),
    field(t("serverKind"), provider),
    field(t("modelName"), name),
    key.view,
  ];
  const read = () => ({ provider: provider.value, address: address.value, name: name.value, key: key.view.hidden ? "" : key.input.value });
  return { view, read };
}

function localForm() {
  const view = [el("p", {}, t("staysHere"), " ", t("smallModel")), el("p", {}, t("localSize"))];
  return { view, read: () => ({ provider: "local" }) };
}

function keyField({ key_place, has_keyring }, label, isKept) {
  const input = el("input", { type: "password", autocomplete: "off", placeholder: isKept && t("keepKey") });
  const expectedPlace = has_keyring ? "keyring" : "memory";
  return { input, view: el("div", {}, field(label, input), quiet(t(`keyIn.${isKept ? key_place : expectedPlace}`))) };
}

const field = (label, input) => el("label", { class: "field" }, label, input);
const link = (href, text) => el("a", { href, target: "_blank", rel: "noreferrer" }, text);
