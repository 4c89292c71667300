// The merges to check: the reader confirms a cluster, or takes records out of it.

const clusterList = {
  noun: "Cluster",
  items: data.checks.map((id) => clusters.get(id)),
  buttons: ["confirm"],
  subjectOf: (cluster) => cluster.id,
  words: { duplicate: "confirmed", distinct: "split" },

  verdicts() {
    const { holding } = ledger;
    const { out } = new Groups(holding, clusters, clusterOf);
    const byPeople = new Groups(holding, new Map(), new Map());
    return this.items.map(({ members }) => {
      if (members.some(([record]) => out.has(keyOf(record)))) return "distinct";
      return members.every(([record]) => new Set(byPeople.rootsOf(endsOf(record, members[0][0]))).size === 1) ? "duplicate" : undefined;
    });
  },

  // Confirm the members that are not taken out.
  decide(at) {
    const [first, ...rest] = stayingIn(this.items[at], new Groups(ledger.holding, clusters, clusterOf).out);
    return { wanted: rest.map((record) => ({ ends: endsOf(first, record), verdict: "duplicate" })), label: `the cluster of ${nameOf(first)}: confirmed` };
  },

  show(at) {
    const cluster = this.items[at], { weakLink, merged, members } = cluster;
    const groups = new Groups(ledger.holding, clusters, clusterOf), staying = stayingIn(cluster, groups.out).length;
    const control = (record) => {
      const isOut = groups.out.has(keyOf(record));
      return having({ disabled: !isOut && staying === 1 }, button(isOut ? "Put back" : "Take out", () => commit(moved(cluster, record, groups.out))));
    };
    const weak = weakLink && `The weak link, marked with a bar, is between ${nameOf(weakLink.left)} and ${nameOf(weakLink.right)}, which are ` +
      `${Math.round(100 * weakLink.score)}% likely to be the same. They were joined for ${weakLink.reason}.`;
    byId("reason").textContent = `${count(cluster.size, "record")} · ${cluster.id}`;
    byId("view-clusters").replaceChildren(element("p", weak ?? ""), memberTable(cluster, groups, control), merged.length ? mergedTable(merged) : "");
    byId("confirm").disabled = staying === 1;
    const several = members.length - staying > 1 ? " Those that are taken out may still be joined with each other." : "";
    return [
      effect("duplicate", "Confirm", staying > 1 ? `keeps these ${count(staying)} records together in every later run.` : "needs two records that stay."),
      effect("distinct", "Take out", `keeps a record apart from each of those that stay.${several}`),
    ];
  },
};

const stayingIn = ({ members }, out) => members.map(([record]) => record).filter((record) => !out.has(keyOf(record)));

// Take a record out, or put it back. Each record that is out is distinct from each that stays, and from no other.
function moved(cluster, record, out) {
  const leaves = !out.has(keyOf(record)), wanted = [];
  for (const [other] of cluster.members.filter(([other]) => keyOf(other) !== keyOf(record))) {
    const ends = leaves ? endsOf(record, other) : endsOf(other, record);
    if (leaves !== out.has(keyOf(other))) wanted.push({ ends, verdict: "distinct" });
    else if (ledger.verdictOn(ends) !== "duplicate") wanted.push({ ends, verdict: WITHDRAWN });
  }
  return { wanted, label: `${nameOf(record)}: ${leaves ? "taken out" : "put back"}` };
}

function mergedTable(merged) {
  const heads = element("tr", ...["Merged row", "Value", "From record"].map((name) => element("th", name)));
  const rows = merged.map(([column, value, origin]) =>
    element("tr", element("th", column), having({ dir: "auto" }, element("td", value)), element("td", origin ? nameOf(origin) : "several")));
  return having({ className: "merged" }, element("table", element("thead", heads), element("tbody", ...rows)));
}
