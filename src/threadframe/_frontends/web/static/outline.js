// Edits a report's outline: its title, and the order, headings, results and charts of its sections.
import { button, el, fill, quiet } from "./dom.js";
import { t } from "./words.js";

const MAX_HEADING_CHARS = 200;

export class OutlineEditor {
  element = el("div");
  #api;
  #outline;
  #saving = Promise.resolve();
  #isSaved = true;

  constructor(api) {
    this.#api = api;
  }

  async load() {
    this.#outline = await this.#api.get("outline");
    this.#draw();
  }

  /** Resolves once the server has every change. A save that failed is tried again. */
  save() {
    const send = async () => {
      if (this.#isSaved) return;
      this.#isSaved = true;
      const sections = this.#outline.sections.map(({ turn, heading, results, charts }) => ({ turn, heading, results, charts }));
      await this.#api.post("outline", { title: this.#outline.title, sections }).catch((error) => {
        this.#isSaved = false;
        throw error;
      });
    };
    this.#saving = this.#saving.then(send, send);
    return this.#saving;
  }

  #change(part, values) {
    Object.assign(part, values);
    this.#isSaved = false;
    return this.save();
  }

  /** Changes the list of sections. `focused` is the label of the button that then has the keyboard. */
  #arrange(sections, focused) {
    const saving = this.#change(this.#outline, { sections });
    this.#draw();
    const controls = [...this.element.querySelectorAll("button:enabled")];
    (controls.find((control) => control.ariaLabel === focused) ?? this.element.querySelector("input")).focus();
    return saving;
  }

  #draw() {
    const { sections, turns } = this.#outline;
    const unused = turns.filter(({ number }) => !sections.some(({ turn }) => turn === number));
    fill(
      this.element,
      el("label", { class: "field" }, t("title"), this.#textBox(this.#outline, "title")),
      el("ol", { class: "outline" }, sections.map((section, index) => this.#sectionView(section, index))),
      unused.length > 0 && [el("h3", {}, t("notInReport")), unused.map((turn) => this.#unusedView(turn))],
    );
  }

  #textBox(part, field, attributes) {
    const oninput = ({ target }) => this.#change(part, { [field]: target.value });
    return el("input", { value: part[field], maxlength: MAX_HEADING_CHARS, oninput, ...attributes });
  }

  #sectionView(section, index) {
    const { sections, turns } = this.#outline;
    const turn = turns.find(({ number }) => number === section.turn);
    const n = turn.number;
    const others = sections.toSpliced(index, 1);
    const control = (sign, word, disabled, arranged) =>
      button(sign, () => this.#arrange(arranged, t(word, { n })), { "aria-label": t(word, { n }), title: t(word, { n }), disabled });
    const charts = Array.from({ length: turn.charts }, (_, place) => [place, t("chartNumber", { n: place + 1 })]);
    const results = turn.results.map(({ name, title }) => [name, title || name]);
    const commentary = quiet(section.commentary);
    return el(
      "li",
      { class: "card" },
      el(
        "div",
        { class: "row" },
        this.#textBox(section, "heading", { placeholder: turn.heading, "aria-label": t("headingOf", { n }) }),
        control("↑", "moveUp", index === 0, others.toSpliced(index - 1, 0, section)),
        control("↓", "moveDown", index === others.length, others.toSpliced(index + 1, 0, section)),
        control("×", "leaveOut", !others.length, others),
      ),
      quiet(`${n}. ${turn.question}`),
      // The server drops commentary that was written about other results.
      this.#choices(section, "results", results, turn.default_results, () => {
        section.commentary = "";
        fill(commentary);
      }),
      this.#choices(section, "charts", charts, turn.default_charts),
      commentary,
    );
  }

  /** Draws a checkbox for each [value, label]. A section that has chosen nothing yet shows `defaults`. */
  #choices(section, field, options, defaults, onChange) {
    const chosen = () => section[field] ?? defaults;
    return options.map(([value, label]) => {
      const onchange = ({ target }) => {
        const others = chosen().filter((other) => other !== value);
        const before = others.findIndex((other) => position(other) > position(value));
        onChange?.();
        return this.#change(section, { [field]: target.checked ? others.toSpliced(before < 0 ? others.length : before, 0, value) : others });
      };
      return el("label", {}, el("input", { type: "checkbox", checked: chosen().includes(value), onchange }), ` ${label}`);
    });

    function position(value) {
      return options.findIndex(([option]) => option === value);
    }
  }

  #unusedView({ number, question }) {
    const section = { turn: number, heading: "", results: null, charts: null };
    const add = () => this.#arrange([...this.#outline.sections, section], t("leaveOut", { n: number }));
    const control = button("+", add, { "aria-label": t("addSection", { n: number }) });
    return el("p", {}, control, ` ${number}. ${question}`);
  }
}
