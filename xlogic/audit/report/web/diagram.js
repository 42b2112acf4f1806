// The diagram, which is both a picture and plain boxes, and the tables of scores.

const scoreText = (value) => (value === null ? "" : value > 0 && value < 0.005 ? "<.01" : value.toFixed(2));
const shadeOf = (value, extent) => diagram.shades[Math.round(((value ?? 0) / extent) * (diagram.shades.length - 1))];

/** Graphviz places text by its left end. A new text must keep the old one's middle, or its cell's right edge. */
function anchored(text, x, anchor) {
  text.setAttribute("x", x);
  text.setAttribute("text-anchor", anchor);
  return text;
}

function shadePatch(cell, value, extent) {
  if (!cell) return;
  const patch = cell.querySelector("polygon"), { x, width } = patch.getBBox();
  const text = anchored(cell.querySelector("text"), x + width / 2, "middle");
  const [fill, ink] = shadeOf(value, extent);
  patch.setAttribute("fill", value === null && cell.id.startsWith("total") ? "#e6e9ed" : fill);
  text.setAttribute("fill", ink);
  text.textContent = scoreText(value);
}

function shaded(cell, value, extent) {
  [cell.style.background, cell.style.color] = value === null ? ["", ""] : shadeOf(value, extent);
  cell.textContent = scoreText(value);
  return cell;
}

/** "old → new" if it fits, else as much of the new value as does. */
function fitted(note) {
  const { room } = diagram.picture, short = note.length > room + 3 ? note.slice(note.indexOf("→")) : note;
  return short.length > room + 3 ? `${short.slice(0, room)}…` : short;
}

function drawPicture({ values, totals, marked, notes, extent }) {
  const { owners, paths } = diagram.picture;
  const involved = new Set([...marked, ...notes.keys()].flatMap((f) => owners[f] ?? []));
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
    anchored(byId(`note-${f}`).querySelector("text"), edge, "end").textContent = fitted(notes.get(f) ?? "");
    shadePatch(byId(`value-${f}`), values[f], extent);
  });
  totals.forEach((total, e) => {
    shadePatch(byId(`total-${e}`), total, extent);
    byId(`box-${e}`)?.classList.toggle("involved", involved.has(e));
  });
  const joining = [...involved].flatMap((from) => [...involved].flatMap((to) => paths[from][to]));
  for (const line of byId("picture").querySelectorAll('[class*="link-"]'))
    line.classList.toggle("joined", joining.some((place) => line.classList.contains(`link-${place}`)));
}

function drawBoxes({ values, totals, marked, notes, extent }) {
  features.forEach((_, f) => {
    const line = byId(`feature-${f}`);
    line.classList.toggle("in-reason", marked.includes(f));
    line.querySelector("small").textContent = notes.get(f) ?? "";
    shaded(line.querySelector("td"), values[f], extent);
  });
  totals.forEach((total, e) => shaded(byId(`entity-${e}`), total, extent));
}

function draw(given) {
  const blank = { values: features.map(() => null), totals: [], marked: [], notes: new Map(), extent: 1 };
  const layer = { ...blank, ...given };
  if (diagram.picture) drawPicture(layer);
  drawBoxes(layer);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((step) => shaded(make("span", ""), step * layer.extent, layer.extent));
  byId("scale").replaceChildren(...(layer.legend ? [...ticks, ` ${layer.legend}`] : []));
  byId("marks").hidden = !layer.marked.length && !layer.notes.size;
  byId("caption").textContent = layer.legend ? `${layer.title}: ${layer.legend}` : layer.title;
}

/** A list of scores at every level, laid over the features and entities at the chosen one. */
function scoresLayer(scores, legend, isBounded) {
  const level = valueOf("level"), { values, totals } = diagram.places[level];
  const greatest = (places) => (places.length ? Math.max(...places.map((place) => scores[place])) : null);
  const bound = isBounded ? " (at least)" : "";
  return { legend: `${legend}, of each ${level}${bound}`, values: values.map(greatest), totals: totals.map(greatest) };
}

/** The layer that the controls ask for. */
function chosenLayer() {
  const measure = valueOf("layer"), means = diagram.means[valueOf("among")];
  const legend = { responsibility: "mean responsibility", necessary: "share of decisions that it can flip alone" }[measure];
  if (legend) return { title: means.title, ...scoresLayer(means[measure], legend, means.isBounded) };
  return diagram.others[measure] ?? { title: "The model's features" };
}

function showScores() {
  const wanted = diagram.means[valueOf("among")]?.table;
  for (const one of document.querySelectorAll(".scores"))
    one.classList.toggle("other", one.dataset.level !== valueOf("level") || +one.dataset.table !== wanted);
}
