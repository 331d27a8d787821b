// Builds elements. Children are always text or nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("button.quiet", { onclick }, "Label")`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, children);
}

function fill(element, classes, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces an element's children, leaving out the absent ones. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const $ = (id) => document.getElementById(id);

/** `options` are [value, label] pairs. */
export function select(label, options, chosen, choose) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const onchange = (event) => choose(options[event.target.selectedIndex][0]);
  return h("select", { "aria-label": label, onchange }, items);
}

/** Tabs that the arrow keys move between. */
export function tabs(label, options, chosen, choose) {
  const pick = (index) => {
    buttons.forEach((button, i) => {
      button.ariaSelected = String(i === index);
      button.tabIndex = i === Math.max(index, 0) ? 0 : -1;
    });
  };
  const buttons = options.map(([value, text], i) =>
    h("button", { role: "tab", type: "button", onclick: () => (pick(i), choose(value)) }, text),
  );
  const onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % buttons.length, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons.at(next).focus();
    buttons.at(next).click();
  };
  pick(options.findIndex(([value]) => value === chosen));
  return h("div.tabs", { role: "tablist", "aria-label": label, onkeydown }, buttons);
}

/** A form whose `submit(values)` may fail. The reason then shows in it. */
export function form(selector, submit, ...children) {
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    const { submitter } = event;
    const values = Object.fromEntries(new FormData(event.target, submitter));
    if (submitter) submitter.disabled = true;
    try {
      put(problem);
      await submit(values);
    } catch (error) {
      put(problem, error.message);
    } finally {
      if (submitter) submitter.disabled = false;
    }
  };
  return h(selector, { onsubmit }, children, problem);
}

/** A dialog that closes once `submit(values)` has succeeded. */
export function ask(title, verb, submit, ...children) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.buttons", cancel, h("button.primary", verb));
  const body = form(
    "form.stack",
    async (values) => (await submit(values), dialog.close()),
    h("h2", title),
    children,
    buttons,
  );
  const dialog = h("dialog", { onclose: () => dialog.remove() }, body);
  document.body.append(dialog);
  dialog.showModal();
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}
