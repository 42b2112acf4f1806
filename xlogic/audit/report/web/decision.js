// One decision, in words and on the diagram.

const MOST_TIED = 30; // Of names with the same score, any beyond these are only counted.
const NO_CHANGE = { true: "It already has that prediction", false: "Nothing: there is no recourse", null: "None was found in time" };

function recourseOf({ changes, exists }) {
  if (!changes) return [];
  return changes.length ? changes.map(([, name, change]) => `${name}: ${change}`) : [NO_CHANGE[exists]];
}

function reasonOf({ reason }) {
  if (!reason) return [];
  return reason.length ? reason.map(([, text]) => text) : ["No reason is needed: every row gets this prediction"];
}

/** A line for each score above 0 at the chosen level, the greatest first, with all the names that have it. */
function responsibilityOf({ scores = [], upper }) {
  const places = [...scores.keys()].filter((k) => scored[k][0] === valueOf("level") && (upper ?? scores)[k] > 0);
  const span = (k) => scores[k].toFixed(2) + (upper && upper[k] > scores[k] ? ` to ${upper[k].toFixed(2)}` : "");
  const names = new Map();
  for (const k of places.sort((a, b) => scores[b] - scores[a])) names.set(span(k), [...(names.get(span(k)) ?? []), scored[k][1]]);
  const more = (some) => (some.length > MOST_TIED ? `, and ${thousands(some.length - MOST_TIED)} more` : "");
  return [...names].map(([score, some]) => `${score}: ${some.slice(0, MOST_TIED).join(", ")}${more(some)}`);
}

function titleOf({ row, key, label }) {
  const outcome = label < 0 ? "was not explained" : `predicted “${classes[label]}”`;
  return `Row ${row}${key === null ? "" : ` (${key})`}, ${outcome}`;
}

function describe(decision, details) {
  const parts = [
    ["Note", details.problem ? [details.problem] : []],
    ["Because, whatever the other values", reasonOf(details)],
    [details.changes?.length ? `It becomes “${details.becomes}” with` : "It flips with", recourseOf(details)],
    ["Responsibility", responsibilityOf(details)],
    ...details.notes,
    ["Its values", decision.values ? decision.values.split("\n") : [], "whole"],
  ].filter(([, lines]) => lines.length);
  const listed = ([heading, lines, kind = ""]) =>
    make("div", kind, make("h4", "", heading), make("ul", "", ...lines.map((line) => make("li", "", line))));
  const ways = make("p", "screen ways", link("decisions", "Back to the table"), link("drivers?row=", "Close this row"));
  return [make("h3", "", titleOf(decision)), ways, make("div", "parts", ...parts.map(listed))];
}

function decisionLayer(decision, { scores, upper, reason, changes }) {
  const marks = { marked: (reason ?? []).map(([f]) => f), notes: new Map((changes ?? []).map(([f, , change]) => [f, change])) };
  return { title: titleOf(decision), ...marks, ...(scores && scoresLayer(scores, "responsibility", upper)) };
}

/** Show a decision, or else the means that the controls ask for. */
function showDecision(decision) {
  const details = decision && JSON.parse(decision.details);
  byId("decision").hidden = !decision;
  byId("decision").replaceChildren(...(decision ? describe(decision, details) : []));
  draw(decision ? decisionLayer(decision, details) : chosenLayer());
}
