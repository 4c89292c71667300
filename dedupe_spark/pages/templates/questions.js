// The questions that the next run will ask, one for each two of its clusters, and those that the reader has answered.
// A question has its `doubts`, the likeliest first, and the rows that are its `answers`.

const thisRun = new Forecast(data.taken.filter(({ verdict }) => verdict !== WITHDRAWN));
[...doubts.values()].forEach((doubt, order) => Object.assign(doubt, { order, wasAsked: "ends" in doubt || thisRun.asks(doubt) }));

// A duplicate answers the question between two of this run's clusters, whichever of their members it names.
const keyOfJoin = (one, other) => (one.cluster === other.cluster ? keyOfBoth(one.key, other.key) : keyOfBoth(one.cluster?.id, other.cluster?.id));

const questions = followingLedger(() => {
  const forecast = nextRun(), found = new Map(), joins = new Map();
  const answered = new Set(ledger.pending.filter(({ verdict, move }) => verdict !== WITHDRAWN && !move).map(({ ends }) => doubtOn(ends)));
  for (const row of ledger.holding.filter(({ verdict }) => verdict === "duplicate")) kept(joins, keyOfJoin(...membersAt(row.ends)), () => []).push(row);
  for (const doubt of doubts.values()) {
    const ends = doubt.members, isOpen = forecast.asks(doubt), areJoined = forecast.areJoined(...ends);
    if (!isOpen && !doubt.wasAsked && !answered.has(doubt)) continue;
    const key = areJoined ? keyOfJoin(...ends) : forecast.keyOfGroups(...ends);
    const answers = areJoined ? (joins.get(key) ?? []) : forecast.between(...ends);
    // One that other answers have settled is no question any more.
    if (isOpen || answers.length) kept(found, `${areJoined} ${key}`, () => ({ doubts: [], answers })).doubts.push(doubt);
  }
  return [...found.values()];
});
