// SPDX-License-Identifier: GPL-2.0-only
// Names from a profile enter the document only through these, and so only as text.

/** @param {string} id */
export const element = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const control = id => /** @type {HTMLInputElement} */ (element(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElement> & {type?: string, scope?: string, name?: string, href?: string, download?: string}} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/**
 * Leaves an element alone if it has the text already, so that what a reader has marked stays marked.
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/**
 * Leaves the options alone if they are the same, so that an open list stays open.
 * @param {HTMLElement} target a select
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 */
export function offer(target, options, chosen) {
  const select = /** @type {HTMLSelectElement} */ (target), key = JSON.stringify(options);
  if (select.dataset.options !== key) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.dataset.options = key;
  select.value = chosen;
}

/**
 * @param {string} colour a class of the style sheet
 * @param {string} text
 */
export const legendItem = (colour, text) => make("li", { title: text }, make("i", { className: colour }), text);
