// The table of decisions. Only a page of it is in the document, except in print.

const PAGE = 20, MOST_PRINTED = 1000;
const FILTERS = ["search", "within", "predicted", "show", "order"];
const decisions = [];
let matches = [], isLoading = true;

/** A term must start a word, so that "male" does not find "female". A number must be whole, so 7 does not find 70. */
function pattern(term) {
  const escaped = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), isNumber = /^[\d.]+$/.test(term);
  const start = /^[\p{L}\p{N}]/u.test(term) ? `(?<![\\p{L}\\p{N}${isNumber ? "." : ""}])` : "";
  return new RegExp(start + escaped + (isNumber ? "(?![\\d.])" : ""), "iu");
}

/** The rows that hold the query as a phrase or, if none does, each of its words. Quotes keep a phrase together. */
function holding(query) {
  const textOf = (one) => (valueOf("within") === "answers" ? one.answers : `${one.key ?? ""}\n${one.values}`);
  const having = (terms) => decisions.filter((one) => terms.every((term) => term.test(textOf(one))));
  const words = [...query.matchAll(/"([^"]+)"?|([^\s"]+)/g)].map(([, phrase, word]) => pattern(phrase ?? word));
  const whole = having([pattern(query)]);
  return whole.length || words.length < 2 && !query.includes('"') ? whole : having(words);
}

/** The rows that a query names: by their key or, if none has that key, by their number. */
function named(query) {
  const keyed = decisions.filter((one) => one.key?.toLowerCase() === query.toLowerCase());
  const numbered = decisions[/^(?:row )?(\d+)$/i.exec(query)?.[1]];
  return keyed.length || !numbered ? keyed : [numbered];
}

// A row with no recourse is the dearest. One whose cost or radius is unknown comes last.
const ORDERS = {
  cheapest: (one) => one.cost ?? Number.MAX_VALUE,
  dearest: (one) => (one.flags.includes("impossible") ? -Number.MAX_VALUE : -(one.cost ?? -1)),
  fragile: (one) => one.radius ?? Number.MAX_VALUE,
};

function filter() {
  const query = valueOf("search").trim().replace(/\s+/g, " "), [label, flag] = ["predicted", "show"].map(valueOf);
  const passes = (one) => (!label || one.label === +label) && (!flag || one.flags.includes(flag));
  const found = (query ? holding(query) : decisions).filter(passes), rank = ORDERS[valueOf("order")];
  if (rank) found.sort((a, b) => rank(a) - rank(b));
  matches = query ? [...new Set([...named(query).filter(passes), ...found])] : found;
}

/** The filters that are set, in words. */
function filterText() {
  const chosen = (id) => valueOf(id) && byId(id).selectedOptions[0].text, query = valueOf("search").trim();
  const parts = [
    query && `“${query}” in ${chosen("within").toLowerCase()}`,
    chosen("predicted") && `predicted “${chosen("predicted")}”`,
    chosen("show"),
    chosen("order")?.toLowerCase(),
  ];
  return parts.filter(Boolean).join("; ");
}

function tableRow(decision) {
  const details = JSON.parse(decision.details), { row, key, label, cost } = decision;
  const cell = (name, className, ...children) => {
    const one = make("td", className, ...children);
    one.dataset.label = name;
    return one;
  };
  const flags = decision.flags.filter((flag) => flag in badges).map((flag) => make("span", "badge", badges[flag]));
  const opener = link(`decision?row=${row}`, "Row ", make("b", "", row), ...(key === null ? [] : [make("small", "", key)]));
  const line = make(
    "tr",
    row === view.row ? "chosen" : "",
    make("td", "", opener, ...details.groups.map((text) => make("small", "", text))),
    cell("Predicted", "", classes[label] ?? "", ...flags),
    cell("Because", "whole", label < 0 ? details.problem : details.principal || reasonOf(details).join("; ")),
    cell("It flips with", "whole", details.advice || recourseOf(details).join("; ")),
    cell("Cost", "number", cost === null ? "" : String(+cost.toPrecision(3))),
  );
  line.addEventListener("click", (event) => event.target.closest("a") || getSelection().toString() || opener.click());
  return line;
}

function showRows(rows, caption) {
  byId("rows").replaceChildren(...rows.map(tableRow));
  byId("shown").textContent = caption + (filterText() && ` · ${filterText()}`) + (isLoading ? " (still loading)" : "");
}

const lastPage = () => Math.max(1, Math.ceil(matches.length / PAGE));

function showPage() {
  const page = Math.min(view.page, lastPage()), start = (page - 1) * PAGE, rows = matches.slice(start, start + PAGE);
  const range = `${thousands(start + 1)} to ${thousands(start + rows.length)} of ${thousands(matches.length)} rows`;
  showRows(rows, rows.length ? range : "No row matches");
  // A disabled button would drop the keyboard's focus, so these only say that they are.
  byId("previous").setAttribute("aria-disabled", page === 1);
  byId("next").setAttribute("aria-disabled", page === lastPage());
}

/** Paper has no Next. It gets all that a filter matches or, with no filter, the flagged rows ahead of the others. */
function showForPrint() {
  const isFiltered = ["search", "predicted", "show"].some(valueOf);
  const flagged = isFiltered ? [] : matches.filter((one) => one.flags.some((flag) => flag !== "surrogate"));
  const wanted = isFiltered ? matches : [...new Set([...flagged, ...matches.slice(0, PAGE)])];
  const rows = wanted.slice(0, MOST_PRINTED), cut = rows.length < matches.length ? " The file results.csv has them all." : "";
  const which = isFiltered ? "that match" : `with ${thousands(Math.min(flagged.length, MOST_PRINTED))} of the ${thousands(flagged.length)} flagged ones first`;
  showRows(rows, `${thousands(rows.length)} of ${thousands(matches.length)} rows, ${which}.${cut}`);
}

/** Unpack the rows, and call back after the first chunk, so that a large report can be read at once. */
async function load(whenFirst) {
  for (const [place, chunk] of document.querySelectorAll(".chunk").entries()) {
    const bytes = Uint8Array.from(atob(chunk.textContent), (character) => character.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
    const lines = (await new Response(stream).text()).split("\n");
    for (let k = 0; k < lines.length; k += 2) {
      const [label, flags, cost, radius, key, values, answers] = JSON.parse(lines[k]);
      decisions.push({ row: decisions.length, label, flags, cost, radius, key, values, answers, details: lines[k + 1] });
    }
    if (!place) whenFirst();
  }
  isLoading = false;
}
