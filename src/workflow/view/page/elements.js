// The page's fixed elements, and making new ones. Text from the input is only ever put into text nodes and attributes.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * A button that looks like a link.
 * @param {string} text
 * @param {() => unknown} action
 */
export function link(text, action) {
  const element = html("button", "link", text);
  element.addEventListener("click", action);
  return element;
}

/**
 * The number in the nearest `data-` attribute of that name.
 * @param {Element} element
 * @param {string} name
 */
export function numberAt(element, name) {
  const value = element.closest(`[data-${name}]`)?.getAttribute(`data-${name}`);
  return value ? Number(value) : undefined;
}

export const choosers = {
  function: find("#function", HTMLSelectElement),
  before: find("#before", HTMLSelectElement),
  after: find("#after", HTMLSelectElement),
  spill: find("#spills", HTMLSelectElement),
};
export const heads = [...document.querySelectorAll("#heads .pane")];
export const scroller = find("#scroller", HTMLElement);
export const visible = find("#window", HTMLElement);
export const overview = find("#overview", HTMLElement);
export const search = find("#search", HTMLInputElement);
export const showsAll = find("#full", HTMLInputElement);
export const notice = find("#notice", HTMLElement);
