"use strict";
const byId = (id) => document.getElementById(id);
const { features, classes, scored, flags, diagram } = JSON.parse(byId("audit").textContent);
const PAGE = 20;
const thousands = (count) => count.toLocaleString("en");

/** Strings become text nodes, so nothing that users wrote is ever read as markup. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// The scores.

function showScores() {
  const choice = `${byId("level").selectedIndex} ${byId("grouping").selectedIndex}`;
  for (const table of document.querySelectorAll(".scores")) table.classList.toggle("other", table.dataset.choice !== choice);
}

if (byId("scores")) {
  byId("scores").addEventListener("change", showScores);
  showScores();
}

// The diagram.

/** Graphviz places text by its left end. A new text must keep the old one's middle, or its cell's right edge. */
function anchored(text, x, anchor) {
  text.setAttribute("x", x);
  text.setAttribute("text-anchor", anchor);
  return text;
}

function shade(cell, value, extent) {
  if (!cell) return;
  const patch = cell.querySelector("polygon"), { x, width } = patch.getBBox();
  const text = anchored(cell.querySelector("text"), x + width / 2, "middle");
  const [fill, ink] = diagram.shades[Math.round(((value ?? 0) / extent) * (diagram.shades.length - 1))];
  patch.setAttribute("fill", value === null && cell.id.startsWith("total") ? "#e6e9ed" : fill);
  text.setAttribute("fill", ink);
  text.textContent = value === null ? "" : value > 0 && value < 0.005 ? "<.01" : value.toFixed(2);
}

/** "old → new" if it fits, else as much of the new value as does. */
function fitted(note) {
  const short = note.length > diagram.room + 3 ? note.slice(note.indexOf("→")) : note;
  return short.length > diagram.room + 3 ? `${short.slice(0, diagram.room)}…` : short;
}

function draw({ title, legend, values, totals, marked = [], notes = [], extent }) {
  extent ??= [...values, ...totals].reduce((most, value) => Math.max(most, value ?? 0), 0) || 1;
  const noted = new Map(notes), involved = new Set([...marked, ...noted.keys()].flatMap((f) => diagram.owners[f]));
  features.forEach((_, f) => {
    const texts = [...byId(`name-${f}`).querySelectorAll("text")];
    const name = texts.find((text) => text.textContent.trim()) ?? texts[0]; // An indent is a text of its own.
    name.textContent = name.dataset.plain ??= name.textContent;
    name.classList.remove("marked");
    const width = name.getComputedTextLength();
    if (name.classList.toggle("marked", marked.includes(f))) name.textContent = `● ${name.dataset.plain}`;
    for (const tag of texts.slice(texts.indexOf(name) + 1))
      tag.setAttribute("dx", name.getComputedTextLength() - width); // The mark makes the name wider.
    const edge = byId(`value-${f}`).querySelector("polygon").getBBox().x - 4;
    anchored(byId(`note-${f}`).querySelector("text"), edge, "end").textContent = fitted(noted.get(f) ?? "");
    shade(byId(`value-${f}`), values[f], extent);
  });
  totals.forEach((total, e) => {
    shade(byId(`total-${e}`), total, extent);
    byId(`box-${e}`)?.classList.toggle("involved", involved.has(e));
  });
  const joining = [...involved].flatMap((from) => [...involved].flatMap((to) => diagram.paths[from][to]));
  for (const line of byId("picture").querySelectorAll('[class*="link-"]'))
    line.classList.toggle("joined", joining.some((link) => line.classList.contains(`link-${link}`)));
  const keys = [marked.length && "● in the sufficient reason", notes.length && "old → new: the counterfactual"];
  byId("caption").replaceChildren(`${title}: ${legend}`, ...keys.filter(Boolean).map((key) => make("span", "", key)));
}

function layerButton(layer, isDecision) {
  const button = make("button", isDecision ? "decision" : "", isDecision ? layer.title.split(",")[0] : layer.title);
  button.onclick = () => {
    for (const other of byId("layers").children) other.setAttribute("aria-pressed", other === button);
    byId("decision").hidden = !isDecision;
    draw(layer);
  };
  byId("layers").append(button);
  return button;
}

diagram?.layers.map((layer) => layerButton(layer, false))[0]?.click();

// One decision.

const decisions = [];
let chosen = null, matches = [], start = 0, isLoading = true;
const changesOf = (details) => (details.changes ?? []).map(([f, change]) => `${features[f]}: ${change}`);

function recourseOf(details) {
  if (details.changes?.length) return changesOf(details);
  return { true: ["It already has that prediction"], false: ["Nothing: there is no recourse"], null: ["None was found in time"] }[details.exists] ?? [];
}

function reasonOf(details) {
  if (!details.reason) return [];
  return details.reason.length ? details.reason.map(([, text]) => text) : ["No reason is needed: every row gets this prediction"];
}

function strongest({ scores = [], upper }) {
  const places = [...scores.keys()].filter((k) => scored[k][0] === scored[0][0] && (upper ?? scores)[k] > 0);
  const span = (k) => scores[k].toFixed(2) + (upper && upper[k] > scores[k] ? ` to ${upper[k].toFixed(2)}` : "");
  return places.sort((a, b) => scores[b] - scores[a]).slice(0, 8).map((k) => `${scored[k][1]}: ${span(k)}`);
}

function choose(decision) {
  const details = JSON.parse((chosen = decision).details);
  const outcome = decision.label < 0 ? "could not be audited" : `predicted “${classes[decision.label]}”`;
  const title = `Row ${decision.row}, ${details.key === null ? "" : `${details.key}, `}${outcome}`;
  const parts = [
    ["Note", details.problem ? [details.problem] : []],
    ["Because, whatever the other values", reasonOf(details)],
    [details.changes?.length ? `It becomes “${details.becomes}” with` : "It flips with", recourseOf(details)],
    ["These answers are the surrogate's. Tried on the opaque model", details.trials],
    ["Its notice", details.notice ?? []],
    ["Most responsible", strongest(details)],
    ["These cannot change alone, so they score 0", details.tied?.length ? [details.tied.join(", ")] : []],
    ["A protected feature alone can flip it", details.sensitive],
    ...details.claims.map(([name, ...lines]) => [name, lines]),
    ["Its values", details.values.map((value, f) => `${features[f]} = ${value}`), "whole"],
  ].filter(([, lines]) => lines.length);
  const listed = ([heading, lines, kind = ""]) =>
    make("div", kind, make("h4", "", heading), make("ul", "", ...lines.map((line) => make("li", "", line))));
  const back = Object.assign(make("a", "screen", "Back to the table"), { href: "#decisions" });
  byId("decision").replaceChildren(make("h3", "", title), make("div", "parts", ...parts.map(listed)), make("p", "", back));
  byId("decision").hidden = false;
  if (diagram) {
    const scores = (places) => places.map((place) => details.scores?.[place] ?? null);
    const legend = details.upper ? "responsibility (at least)" : details.scores ? "responsibility" : "no scores";
    const marks = { marked: (details.reason ?? []).map(([f]) => f), notes: details.changes };
    const numbers = { values: scores(diagram.places.values), totals: scores(diagram.places.totals), extent: 1 };
    byId("layers").querySelector(".decision")?.remove();
    layerButton({ title, legend, ...marks, ...numbers }, true).click();
  }
  showPage();
  byId("diagram").scrollIntoView();
}

// The table. Only a page of it is ever in the document.

function tableRow(decision) {
  const details = JSON.parse(decision.details);
  const badges = flags.filter((_, bit) => decision.flags & (1 << bit)).map((words) => make("span", "badge", words));
  const line = make(
    "tr",
    decision === chosen ? "chosen" : "",
    make("td", "", make("b", "", decision.row), ...[details.key ?? [], details.groups].flat().map((text) => make("small", "", text))),
    make("td", "", classes[decision.label] ?? "", ...badges),
    make("td", "", decision.label < 0 ? details.problem : details.principal || reasonOf(details).join("; ")),
    make("td", "", details.advice || recourseOf(details).join("; ")),
    make("td", "number", decision.cost === null ? "" : String(+decision.cost.toPrecision(3))),
  );
  line.tabIndex = 0;
  line.onclick = () => choose(decision);
  line.onkeydown = (event) => event.key === "Enter" && choose(decision);
  return line;
}

function showPage() {
  const page = matches.slice(start, start + PAGE);
  byId("rows").replaceChildren(...page.map(tableRow));
  const range = `${thousands(start + 1)} to ${thousands(start + page.length)} of ${thousands(matches.length)} rows`;
  byId("shown").textContent = (page.length ? range : "No row matches") + (isLoading ? " (still loading)" : "");
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= matches.length;
}

/** Each word must start a word of the row, so that "male" does not find "female". Quotes keep a phrase together. */
function patterns(query) {
  const terms = [...query.matchAll(/"([^"]+)"?|([^\s"]+)/g)].map(([, phrase, word]) => phrase ?? word);
  const start = (term) => (/^\w/.test(term) ? "\\b" : "");
  return terms.map((term) => new RegExp(start(term) + term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")));
}

function search() {
  const query = byId("search").value.trim().toLowerCase(), wanted = patterns(query);
  const [label, flag, order] = ["predicted", "flag", "order"].map((id) => byId(id).selectedIndex - 1);
  const numbered = /^\d+$/.test(query) && decisions[+query];
  const passes = (one) => (label < 0 || one.label === label) && (flag < 0 || one.flags & (1 << flag));
  matches = decisions.filter((one) => one !== numbered && passes(one) && wanted.every((term) => term.test(one.words)));
  const cost = (one) => one.cost ?? (one.flags & 1 ? Number.MAX_VALUE : order ? -1 : Number.MAX_VALUE);
  if (order >= 0) matches.sort((a, b) => (cost(a) - cost(b)) * (order ? -1 : 1));
  if (numbered && passes(numbered)) matches.unshift(numbered);
  start = 0;
  showPage();
}

async function load() {
  for (const chunk of document.querySelectorAll(".chunk")) {
    const bytes = Uint8Array.from(atob(chunk.textContent), (character) => character.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
    const lines = (await new Response(stream).text()).split("\n");
    for (let k = 0; k < lines.length; k += 2) {
      const [label, flags, cost, words] = JSON.parse(lines[k]);
      decisions.push({ row: decisions.length, label, flags, cost, words, details: lines[k + 1] });
    }
    if (decisions.length === lines.length / 2) search();
  }
  isLoading = false;
  search();
}

byId("decisions").addEventListener("input", search);
byId("previous").onclick = () => showPage((start -= PAGE));
byId("next").onclick = () => showPage((start += PAGE));
load();
