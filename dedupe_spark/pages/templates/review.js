// Show the current pair, and act on keys and buttons.

const byId = (id) => document.getElementById(id);
const { settings, pairs } = JSON.parse(byId("queue").textContent);
const progress = new Progress(settings.key, pairs);
const VERDICTS = ["duplicate", "distinct", "series"];
const count = (number) => number.toLocaleString("en");

const ACTIONS = {
  ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, () => progress.decide(verdict)])),
  undo: () => progress.undo(),
  back: () => progress.move(-1),
  skip: () => progress.move(1),
  save,
};
const KEYS = { y: "duplicate", n: "distinct", s: "series", u: "undo", arrowleft: "back", arrowright: "skip" };
const CONTROL_KEYS = { z: "undo", s: "save" };

function save() {
  const href = URL.createObjectURL(new Blob([progress.csv], { type: "text/csv;charset=utf-8" }));
  Object.assign(element("a"), { href, download: `decisions-${settings.runId}.csv` }).click();
  progress.change({ isSaved: true });
}

function fieldRow({ name, isCompared }, left, right) {
  const cells = [markedText(left, right), markedText(right, left)].map((nodes) => Object.assign(element("td", ...nodes), { dir: "auto" }));
  const row = element("tr", element("th", name), ...cells);
  row.classList.toggle("differs", (left || "") !== (right || ""));
  row.classList.toggle("uncompared", !isCompared);
  if ([left, right].some((text) => text && [...text].length > settings.mostCharacters)) row.firstChild.append(" (only the start)");
  return row;
}

function showPair(at, verdict) {
  const pair = pairs[at];
  byId("position").textContent = `Pair ${count(at + 1)} of ${count(pairs.length)}`;
  Object.assign(byId("verdict"), { textContent: verdict ?? "", className: verdict ?? "", hidden: !verdict });
  byId("reason").textContent = `Score ${pair.score.toFixed(2)} · Reason: ${pair.reason}`;
  ["left", "right"].forEach((side, end) => {
    const source = pair.ends[end + 2];
    byId(side).replaceChildren("Record ", element("bdi", pair.ends[end]), ...(source === null ? [] : [" of ", element("bdi", source)]));
  });
  const rows = settings.columns.map((column, field) => [column, pair.left[field], pair.right[field]]);
  byId("fields").replaceChildren(...rows.filter(([, left, right]) => left || right).map((row) => fieldRow(...row)));
  byId("signals").replaceChildren(...pair.signals.map(([name, value]) => element("span", `${name} `, element("b", value))));
  for (const each of VERDICTS) byId(each).setAttribute("aria-pressed", each === verdict);
}

function show() {
  const { position, steps, isSaved, name } = progress.state;
  const { decided } = progress;
  const contradiction = !settings.isLink && progress.contradiction; // links form no chains
  showPair(position, decided.get(position)?.verdict);
  const tally = VERDICTS.map((verdict) => [verdict, [...decided.values()].filter((step) => step.verdict === verdict).length]);
  for (const [verdict, some] of tally) byId("tally").querySelector(`.${verdict}`).style.width = `${(100 * some) / pairs.length}%`;
  const parts = tally.filter(([, some]) => some).map(([verdict, some]) => `${count(some)} ${verdict}`);
  byId("progress").textContent = [`${count(decided.size)} of ${count(pairs.length)} decided`, ...parts].join(" · ");
  const last = steps.at(-1);
  byId("last").textContent = last ? `Pair ${count(last.at + 1)}: ${last.verdict} · ${isSaved ? "saved" : "not yet saved to a file"}` : "";
  byId("finished").hidden = decided.size < pairs.length;
  byId("contradiction").hidden = !contradiction;
  byId("contradiction").textContent = contradiction
    ? `Pair ${count(contradiction.at + 1)} is ${contradiction.verdict}, but the pairs that you call duplicates join its records. A run refuses that: change one of them.`
    : "";
  byId("no-storage").hidden = progress.isKept;
  byId("save").classList.toggle("due", !isSaved);
  byId("undo").disabled = !last;
  byId("back").disabled = position === 0;
  byId("skip").disabled = position === pairs.length - 1;
  byId("name").value = name;
}

function act(action) {
  ACTIONS[action]();
  show();
}

for (const action of Object.keys(ACTIONS)) byId(action).addEventListener("click", () => act(action));
byId("name").addEventListener("input", (event) => progress.change({ name: event.target.value }));

document.addEventListener("keydown", (event) => {
  // On a keyboard with another script, a letter goes by its place.
  const key = (/^[^\0-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
  const action = (event.ctrlKey || event.metaKey ? CONTROL_KEYS : KEYS)[key];
  if (event.target === byId("name") && action !== "save") {
    if (key === "enter" || key === "escape") event.target.blur();
  } else if (action && !event.altKey) {
    event.preventDefault();
    // A key that is held down must not decide pairs unseen.
    if (!event.repeat || action === "back" || action === "skip") act(action);
  }
});

// The same page in another tab.
addEventListener("storage", (event) => {
  if (event.key !== settings.key) return;
  progress.load();
  show();
});
addEventListener("beforeunload", (event) => {
  if (!progress.isKept && !progress.state.isSaved) event.preventDefault();
});
show();
