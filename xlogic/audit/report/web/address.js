// The address holds all that is shown, as in #decisions?show=refuted&page=2. Every control and link changes the
// address, and the page is drawn from it alone. So a copy, a reload and Back all give the same view.

const CONTROLS = [...FILTERS, "among", "level", "layer"];

function parsed(hash) {
  const [section, query] = hash.slice(1).split(/\?(.*)/s);
  return { section, settings: new URLSearchParams(query) };
}

const defaultOf = (id) => byId(id).options?.[0]?.value ?? "";

function render() {
  const { settings } = parsed(location.hash), count = (name) => (/^\d+$/.test(settings.get(name)) ? +settings.get(name) : null);
  for (const control of CONTROLS.map(byId)) {
    const wanted = settings.get(control.id) ?? defaultOf(control.id);
    if (control.value !== wanted) control.value = wanted;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  Object.assign(view, { row: count("row"), page: count("page") || 1 });
  filter();
  showPage();
  showScores();
  showDecision(decisions[view.row]);
}

/** Bring a section into view, with the keyboard's focus. Back at the table, that is on the row that was chosen. */
function visit() {
  const section = byId(parsed(location.hash).section);
  if (!section?.matches("section, #decision") || section.hidden) return;
  const chosen = section.querySelector(".chosen a"), target = chosen ?? Object.assign(section.querySelector("h2, h3"), { tabIndex: -1 });
  (chosen ? chosen : section).scrollIntoView({ block: chosen ? "center" : "start" });
  target.focus({ preventScroll: true });
}

/** Change some settings, and keep the rest. An empty or default value is left out of the address. */
function go(section, changes, replaces = false) {
  const { settings } = parsed(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "" || (CONTROLS.includes(name) && value === defaultOf(name))) settings.delete(name);
    else settings.set(name, value);
  }
  const query = settings.toString(), address = `#${section}${query && "?"}${query}`;
  if (address !== location.hash) history[replaces ? "replaceState" : "pushState"](null, "", address);
  render();
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest('a[href^="#"]');
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { section, settings } = parsed(anchor.hash), changes = Object.fromEntries(settings);
  // A link to some rows promises just those rows, and a link to some scores is not about one row.
  const cleared = !settings.toString() ? [] : { decisions: [...FILTERS, "page", "row"], drivers: ["row"] }[section] ?? [];
  go(section, { ...Object.fromEntries(cleared.map((name) => [name, ""])), ...changes });
  visit();
});

let lastChanged = null;
document.addEventListener("input", ({ target: { id, value } }) => {
  // Typing makes one step in the history, not one for each letter.
  const isTyping = id === "search" && lastChanged === location.hash;
  if (FILTERS.includes(id)) go("decisions", { [id]: value, page: "" }, isTyping);
  else go("drivers", { [id]: value, ...(id !== "level" && { row: "" }) });
  lastChanged = id === "search" ? location.hash : null;
});

for (const [id, step] of [["previous", -1], ["next", 1]])
  byId(id).addEventListener("click", () => {
    const page = Math.min(Math.max(Math.min(view.page, lastPage()) + step, 1), lastPage());
    go("decisions", { page: page > 1 ? page : "" });
  });

addEventListener("hashchange", () => visit(render()));
addEventListener("beforeprint", showForPrint);
addEventListener("afterprint", showPage);
render();
load(render).then(() => visit(render()));
