// The undecided pairs: one question for each two clusters.

const pairList = {
  noun: "Pair",
  get items() {
    return questions();
  },
  buttons: ["duplicate", "distinct", "series"],
  subjectOf: ({ doubts: [{ members: ends }] }) => endsBetween(...ends),

  // If its question is gone, the place where that stood.
  indexOf(ends) {
    const doubt = Array.isArray(ends) && doubtOn(ends), { items } = this;
    if (!doubt) return -1;
    const places = [items.findIndex((each) => each.doubts.includes(doubt)), items.findIndex((each) => each.doubts[0].order > doubt.order)];
    return places.find((at) => at >= 0) ?? items.length - 1;
  },

  verdicts() {
    return this.items.map(({ answers }) => answers[0]?.verdict);
  },

  decide(at, verdict) {
    const question = this.items[at], ends = this.subjectOf(question);
    const replaced = question.answers.filter((row) => ledger.pairKey(row.ends) !== ledger.pairKey(ends));
    // Rows that keep the two apart may also hold a split in place, so they stay if the two stay apart.
    const rows = replaced.map((row) => ({ ends: row.ends, verdict: isApart(row.verdict) && isApart(verdict) ? verdict : WITHDRAWN }));
    return { wanted: [...rows, { ends, verdict }], label: `${pairName(ends)}: ${verdict}` };
  },

  show(at) {
    const question = this.items[at], [doubt] = question.doubts, forecast = nextRun();
    const sizes = doubt.members.map((member) => sizeOf(forecast.groupOf(member)));
    const notes = sizes.map((size) => (size > 1 ? `in a cluster of ${count(size)}, listed below` : ""));
    showPair({ ...doubt, ends: this.subjectOf(question), left: doubt.members[0].values, right: doubt.members[1].values }, notes);
    const sides = doubt.members.filter((_, side) => sizes[side] > 1).slice(0, forecast.areJoined(...doubt.members) ? 1 : 2);
    byId("mates").replaceChildren(...sides.flatMap((member) => [
      element("h3", `The cluster of ${nameOf(member.record)}`, button("Confirm or split it", () => openCluster(member.cluster.id))),
      memberTable([forecast.groupOf(member)]),
    ]));
    return pairEffects(question);
  },
};

// A link asks about each feed record once, and its answers form no chains.
const linkList = {
  noun: "Pair",
  items: data.pairs,
  buttons: pairList.buttons,
  subjectOf: ({ ends }) => ledger.pairKey(ends),
  indexOf: (subject) => data.pairs.findIndex((pair) => linkList.subjectOf(pair) === subject),
  verdicts: () => data.pairs.map(({ ends }) => ledger.verdictOn(ends)).map((verdict) => (verdict === WITHDRAWN ? undefined : verdict)),

  decide(at, verdict) {
    const { ends } = this.items[at];
    return { wanted: [{ ends, verdict }], label: `${pairName(ends)}: ${verdict}` };
  },

  show(at) {
    showPair(this.items[at], ["", ""]);
    return [effect("duplicate", "Duplicate", "links the feed's record to this one."), effect("distinct", "Distinct", "rules this one out.")];
  },
};

function showPair({ ends, score, reason, left, right, likeness }, notes) {
  byId("reason").textContent = `${score === null ? "" : `${Math.round(100 * score)}% likely to be the same · `}Asked because: ${reason}`;
  recordsOf(ends).forEach((record, side) => {
    byId(side ? "right" : "left").replaceChildren("Record ", element("bdi", nameOf(record)), caption(side ? right : left), element("small", notes[side]));
  });
  byId("fields").replaceChildren(...fieldRows(left, right, likeness));
}

// What each answer would do in place of any that the question has.
function pairEffects({ doubts: own, answers }) {
  const ends = own[0].members, others = ledger.holding.filter((row) => !answers.includes(row));
  const unanswered = answers.length ? new Forecast(others) : nextRun();
  const joined = new Forecast([...others, { ends: endsBetween(...ends), verdict: "duplicate" }]);
  const [left, right] = ends.map((member) => sizeOf(unanswered.groupOf(member))), size = sizeOf(joined.groupOf(ends[0]));
  const areJoined = unanswered.areJoined(...ends);
  const these = left + right === 2 ? "these two records" : `these ${count(left)} and ${count(right, "record")}`;
  const leftOut = areJoined || size >= left + right ? "" : `That leaves out ${count(left + right - size, "record")}, as a cluster may hold only one of a source.`;
  const pairs = Math.max(own[0].count ?? 0, own.filter(({ isInherited }) => !isInherited).length);
  const settled = pairs > 1 ? `, and settles all ${count(pairs)} doubtful pairs between them` : "";
  byId("distinct").disabled = byId("series").disabled = areJoined;
  return [
    effect("duplicate", "Duplicate", areJoined ? `keeps them in their cluster of ${count(size)}.` : `joins ${these} in one cluster of ${count(size)}.`, leftOut),
    areJoined
      ? effect("distinct", "Distinct", "is not open, since more than this answer joins them.", "To part them, split their cluster.")
      : effect("distinct", "Distinct", `keeps them apart${settled}. So does Series, which also notes that they are related.`),
  ];
}
