// Move one record between the groups of a cluster: the decisions under which it moves, and no other record does.
// A row that a move writes has a `move`, with the verdict that it `covers`, so that moving back restores that.
// If it `holds`, it is there only to keep other records where they were, and each move works those out anew.

// The groups that a cluster's records go to, and those that they come from or were taken out of.
// The one that the others have left comes first.
function groupsAround(cluster) {
  const forecast = nextRun(), partners = new Map(), departures = new Map();
  const apart = ledger.holding.filter(({ verdict }) => isApart(verdict));
  for (const { ends } of apart.filter(({ ends }) => ledger.moveOn(ends))) {
    membersAt(ends).forEach((member, side, both) => kept(partners, member, () => []).push(both[1 - side]));
  }
  const family = new Set(cluster.members);
  for (const member of family) {
    const near = [member.base.members, member.cluster?.members, forecast.groupOf(member).members, partners.get(member)];
    for (const some of near) for (const each of some ?? []) family.add(each);
  }
  // The record that leaves is the left one of its rows.
  for (const [left, right] of apart.map(({ ends }) => membersAt(ends))) {
    const group = forecast.groupOf(left);
    if (family.has(left) && family.has(right)) departures.set(group, (departures.get(group) ?? 0) + 1);
  }
  const groups = forecast.groupsOf([...family]).filter(sizeOf);
  const [main] = [...groups].sort((one, other) => (departures.get(one) ?? 0) - (departures.get(other) ?? 0) || sizeOf(other) - sizeOf(one));
  return [main, ...groups.filter((group) => group !== main)];
}

// The decisions among some members, while a move changes them.
class Draft {
  constructor(family) {
    const own = new Set(family);
    const rows = ledger.holding.filter(({ ends }) => membersAt(ends).every((member) => own.has(member)));
    this.rows = new Map(rows.map(({ ends, verdict }) => [ledger.pairKey(ends), { ends, verdict, move: ledger.moveOn(ends) }]));
  }

  // The verdict that stands on a pair but for moves.
  static covered(ends) {
    return ledger.moveOn(ends)?.covers ?? ledger.verdictOn(ends);
  }

  set(ends, verdict, holds = false) {
    const covers = Draft.covered(ends);
    this.rows.set(ledger.pairKey(ends), { ends, verdict, move: verdict === covers && !holds ? undefined : { covers, holds } });
  }

  part(one, other) {
    const ends = endsBetween(one, other), covered = Draft.covered(ends);
    this.set(ends, isApart(covered) ? covered : "distinct");
  }

  unite(one, other) {
    const ends = endsBetween(one, other), row = this.rows.get(ledger.pairKey(ends));
    if (isApart(row?.verdict)) this.set(ends, Draft.covered(ends) === "duplicate" ? "duplicate" : WITHDRAWN);
  }

  get holding() {
    return [...this.rows.values()].filter(({ verdict }) => verdict !== WITHDRAWN);
  }

  // Ties whichever of these members the forecast has apart. Gives whether there were any.
  holdTogether(some, forecast) {
    const [first, ...rest] = forecast.groupsOf(some).map((group) => some.find((member) => forecast.groupOf(member) === group));
    for (const other of rest) this.set(endsBetween(first, other), "duplicate", true);
    return rest.length > 0;
  }

  get changes() {
    const isTurned = ({ ends, verdict, move }) => move && isApart(verdict) && String(ends) !== String(ledger.newest(ledger.pairKey(ends)).ends);
    const isRecast = ({ ends, move }) => Boolean(move?.holds) !== Boolean(ledger.moveOn(ends)?.holds);
    return [...this.rows.values()].filter((row) => row.verdict !== ledger.verdictOn(row.ends) || isTurned(row) || isRecast(row));
  }
}

// `to` is one of the `groups`, or null for a new one.
function moved(member, groups, to) {
  const listed = (group) => [...presentIn(group), ...group.members.filter(({ cluster }) => !cluster)];
  const from = nextRun().groupOf(member), draft = new Draft(groups.flatMap(listed));
  for (const { ends, move } of draft.holding) if (move?.holds) draft.set(ends, WITHDRAWN);
  const confirmed = new Forecast(draft.holding.filter(({ ends }) => Draft.covered(ends) === "duplicate").map(({ ends }) => ({ ends, verdict: "duplicate" })), false);

  // An absent record that people have tied to this one alone goes with it.
  const others = new Forecast(draft.holding.filter(({ ends }) => !membersAt(ends).includes(member)), false);
  const leaving = [member, ...from.members.filter((each) => !sizeOf(others.groupOf(each)))];
  const parts = new Map(groups.map((group) => [group, listed(group).filter((each) => !leaving.includes(each))]));
  for (const one of leaving) {
    for (const other of parts.get(from)) draft.part(one, other);
    for (const other of parts.get(to) ?? []) draft.unite(one, other);
  }
  if (to === groups[0]) {
    for (const { ends, verdict, move } of draft.holding) {
      const [left, right] = membersAt(ends);
      if (move && isApart(verdict) && left === member) draft.part(right, left);
    }
  }
  parts.set(to, [...(parts.get(to) ?? []), ...leaving]);

  // Records that people have tied through one that left stay tied.
  const tied = new Forecast(draft.holding, false);
  for (const part of parts.values()) {
    for (const group of confirmed.groupsOf(part)) draft.holdTogether(part.filter((each) => confirmed.groupOf(each) === group), tied);
  }
  holdInPlace(draft, [...parts.values()]);
  return draft.changes;
}

// Add rows until the next run gives just these parts. Each is on a pair that had none, so that this ends.
function holdInPlace(draft, parts) {
  const partOf = new Map(parts.flatMap((part) => part.map((member) => [member, part])));
  for (;;) {
    const forecast = new Forecast(draft.holding), firsts = new Map();
    const firstWith = (member) => kept(firsts, forecast.groupOf(member), () => member);
    const stray = parts.flat().find((member) => partOf.get(firstWith(member)) !== partOf.get(member));
    if (forecast.contradiction) return;
    if (stray) draft.set(endsBetween(stray, firstWith(stray)), "distinct", true);
    else if (!parts.filter((part) => draft.holdTogether(part, forecast)).length) return;
  }
}
