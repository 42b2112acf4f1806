"use strict";
const byId = (id) => document.getElementById(id);
const { features, classes, scored, badges, diagram } = JSON.parse(byId("audit").textContent);
const thousands = (count) => count.toLocaleString("en");
const valueOf = (id) => byId(id).value;

/** What the page shows besides its controls' values: the chosen row's number, and the table's page. */
const view = { row: null, page: 1 };

/** Strings become text nodes, so nothing that users wrote is ever read as markup. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const link = (address, ...children) => Object.assign(make("a", "", ...children), { href: `#${address}` });
