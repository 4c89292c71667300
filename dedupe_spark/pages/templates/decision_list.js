// The newest decisions, made here or taken by a run. Any of them can be withdrawn.

const MOST_LISTED = 300;

function showDecisions() {
  const pending = new Set(ledger.pending);
  const rows = [...new Set([...pending, ...ledger.holding])].sort((one, other) => other.time - one.time);
  byId("position").textContent = rows.length > MOST_LISTED ? `The newest ${MOST_LISTED} of ${count(rows.length)} decisions` : count(rows.length, "decision");
  byId("ledger").replaceChildren(...rows.slice(0, MOST_LISTED).map((row) => {
    const { ends, verdict, by } = row;
    const withdraw = () => commit({ wanted: [{ ends, verdict: WITHDRAWN }], label: `${pairName(ends)}: withdrawn` });
    return element(
      "tr",
      ...recordsOf(ends).map((record) => element("th", element("bdi", nameOf(record)))),
      ...[verdict === WITHDRAWN ? "withdrawn" : verdict, by, pending.has(row) ? "waits for a run" : "taken by a run"].map((text) => element("th", text)),
      element("th", verdict === WITHDRAWN ? "" : button("Withdraw", withdraw)),
    );
  }));
  if (byId("as-text").open) byId("csv").value = ledger.send();
}
