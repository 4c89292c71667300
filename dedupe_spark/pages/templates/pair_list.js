// The undecided pairs: one question for each two clusters.

const pairList = {
  noun: "Pair",
  items: data.pairs,
  buttons: ["duplicate", "distinct", "series"],
  subjectOf: (pair) => (settings.isLink ? ledger.pairKey(pair.ends) : [...pair.clusters].sort().join()),

  // The decisions that answer each question. One from an earlier run's page may name other members of the two.
  answers() {
    const subjectOf = ({ ends }) => this.subjectOf({ ends, clusters: recordsOf(ends).map((record) => clusterOf.get(keyOf(record))) });
    const bySubject = new Map(this.items.map((pair) => [this.subjectOf(pair), []]));
    for (const row of ledger.holding) bySubject.get(subjectOf(row))?.push(row);
    return this.items.map((pair) => bySubject.get(this.subjectOf(pair)));
  },

  verdicts() {
    return this.answers().map((rows) => rows[0]?.verdict);
  },

  decide(at, verdict) {
    const { ends } = this.items[at];
    const replaced = this.answers()[at].filter((row) => ledger.pairKey(row.ends) !== ledger.pairKey(ends));
    return { wanted: [...replaced.map((row) => ({ ends: row.ends, verdict: WITHDRAWN })), { ends, verdict }], label: `${pairName(ends)}: ${verdict}` };
  },

  show(at) {
    const pair = this.items[at], own = this.answers()[at];
    const groups = new Groups(ledger.holding.filter((row) => !own.includes(row)), clusters, clusterOf);
    const sides = recordsOf(pair.ends).map((record) => ({ record, cluster: clusters.get(groups.nodeOf(record)) }));
    byId("reason").textContent = `${Math.round(100 * pair.score)}% likely to be the same · Asked because: ${pair.reason}`;
    ["left", "right"].forEach((id, side) => {
      const { record, cluster } = sides[side];
      const mates = cluster ? element("small", `in a cluster of ${count(cluster.size)}, listed below`) : "";
      byId(id).replaceChildren("Record ", element("bdi", nameOf(record)), mates);
    });
    const rows = settings.columns.map((column, field) => [column, pair.left[field], pair.right[field], pair.likeness[field]]);
    byId("fields").replaceChildren(...rows.filter(([, left, right]) => left || right).map((row) => fieldRow(...row)));
    byId("mates").replaceChildren(...sides.filter(({ cluster }) => cluster).flatMap(({ record, cluster }) => [
      element("h3", `The cluster of ${nameOf(record)}`, button("Confirm or split it", () => openCluster(cluster.id))),
      memberTable(cluster, groups),
    ]));
    return settings.isLink ? linkEffects() : pairEffects(pair, sides, groups);
  },
};

function fieldRow({ name, isCompared }, left, right, likeness) {
  const cells = [markedText(left, right), markedText(right, left)].map((nodes) => having({ dir: "auto" }, element("td", ...nodes)));
  const differs = (left || "") !== (right || "");
  const row = element("tr", element("th", name, differs && likeness !== undefined ? element("small", `${likeness}% alike`) : ""), ...cells);
  row.classList.toggle("differs", differs);
  row.classList.toggle("uncompared", !isCompared);
  if ([left, right].some((text) => text && [...text].length > settings.mostCharacters)) row.firstChild.append(" (only the start)");
  return row;
}

function linkEffects() {
  return [effect("duplicate", "Duplicate", "links the feed's record to this one."), effect("distinct", "Distinct", "rules this one out.")];
}

function pairEffects(pair, sides, groups) {
  const roots = groups.rootsOf(pair.ends), areJoined = roots[0] === roots[1];
  const [left, right] = sides.map(({ record }) => groups.ownSizeOf(groups.nodeOf(record)));
  const size = [...new Set(roots)].reduce((total, root) => total + groups.sizeOf(root), 0);
  const these = left + right === 2 ? "these two records" : `these ${count(left)} and ${count(right, "record")}`;
  const joining = `joins ${these} in one cluster of ${count(size)}${size > left + right ? ", with your other answers" : ""}.`;
  const obstacle = !areJoined && groups.between(...roots);
  const [mine, theirs] = sides.map(({ record, cluster }) => (cluster ? cluster.members.map(([[source]]) => source) : [record[0]]));
  const { onePerSource } = settings;
  const clash = mine.find((source) => source !== null && theirs.includes(source) && (onePerSource === true || (onePerSource || []).includes(source)));
  const against = obstacle
    ? `But ${pairName(obstacle.ends)} are decided to be ${obstacle.verdict}, so a cluster would be cut.`
    : clash && left + right > 2 ? `Both sides have a record of ${clash}, and a cluster may hold only one, so some may be left out.` : "";
  const settled = pair.count > 1 ? `, and settles all ${count(pair.count)} doubtful pairs between them` : "";
  return [
    effect("duplicate", "Duplicate", joining, against),
    effect("distinct", "Distinct", `keeps them apart${settled}. So does Series, which also notes that they are related.`,
      areJoined ? "But your other answers join them, so a cluster would be cut." : ""),
  ];
}
