// The newest decisions, made here or taken by a run, with how their records differ. Any of them can be withdrawn.

const DIFFERENCES_LISTED = 3;
const linkValues = [new Map(), new Map()]; // of the feed's records, and of the master's
for (const pair of settings.isLink ? data.pairs : []) recordsOf(pair.ends).forEach((record, side) => linkValues[side].set(keyOf(record), side ? pair.right : pair.left));
let comparedPair = null; // the one that shows all its columns

function showDecisions() {
  const pending = new Set(ledger.pending), most = settings.listedDecisions;
  const rows = [...new Set([...pending, ...ledger.holding])].sort((one, other) => other.time - one.time);
  byId("position").textContent = rows.length > most ? `The newest ${most} of ${count(rows.length)} decisions` : count(rows.length, "decision");
  byId("ledger").replaceChildren(...rows.slice(0, most).flatMap((row) => decisionRows(row, pending.has(row))));
  if (byId("as-text").open) byId("csv").value = ledger.send();
}

function decisionRows({ ends, verdict, by }, isPending) {
  const records = recordsOf(ends), key = ledger.pairKey(ends), isCompared = key === comparedPair;
  const values = records.map((record, side) => (settings.isLink ? linkValues[side].get(keyOf(record)) : memberOf(record).values));
  const areKnown = values.every(Boolean);
  const differences = areKnown && !isCompared ? differingFirst(values).filter(({ differs }) => differs).slice(0, DIFFERENCES_LISTED) : [];
  const sides = records.map((record, side) => {
    const cluster = !settings.isLink && memberOf(record).cluster;
    const lines = differences.map(({ name, at }) => {
      const [text, other] = [values[side][at], values[1 - side][at]].map((each) => shortened(each));
      return element("div", element("span", name), " ", text ? element("bdi", ...markedText(text, other)) : element("i", "missing"));
    });
    const name = element("b", element("bdi", nameOf(record)));
    return element("td", name, cluster ? button("Cluster", () => openCluster(cluster.id)) : "", values[side] ? caption(values[side], differences) : element("small", "not on this page"), ...lines);
  });
  const withdraw = () => commit({ wanted: [{ ends, verdict: WITHDRAWN }], label: `${pairName(ends)}: withdrawn` });
  const notes = [ledger.moveOn(ends)?.holds ? "holds a split in place" : "", by, isPending ? "waits for a run" : "taken by a run"];
  const row = element(
    "tr",
    ...sides,
    element("td", element("b", verdict === WITHDRAWN ? "withdrawn" : verdict), ...notes.map((text) => element("small", text))),
    element("td", areKnown ? button(isCompared ? "Hide columns" : "All columns", () => (comparedPair = isCompared ? null : key)) : "", verdict === WITHDRAWN ? "" : button("Withdraw", withdraw)),
  );
  if (!(areKnown && isCompared)) return [row];
  const heads = element("tr", element("td"), ...records.map((record) => element("th", element("bdi", nameOf(record)))));
  const table = having({ className: "pair" }, element("table", element("thead", heads), element("tbody", ...fieldRows(...values))));
  return [row, element("tr", having({ colSpan: 4 }, element("td", table)))];
}
