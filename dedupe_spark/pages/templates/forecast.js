// The clusters and the questions that the next run gives under some decisions, by the steps of `clusters.py`:
// people's duplicates join first, and then each link within a base does, in turn, unless something forbids it.
// A group is a cluster of the next run. A base that no decision names is its own group.

const isApart = (verdict) => verdict === "distinct" || verdict === "series";

// The sources that a cluster may hold only once.
function loneSourcesOf({ cluster, record: [source] }) {
  const { onePerSource } = settings;
  return cluster && source !== null && (onePerSource === true || (onePerSource || []).includes(source)) ? [source] : [];
}

class Forecast {
  // With `usesLinks` off, the groups are those that people alone have tied.
  constructor(decisions, usesLinks = true) {
    const rows = decisions.map((row) => ({ row, ends: membersAt(row.ends) }));
    const apart = rows.filter(({ row }) => isApart(row.verdict));
    const named = new Set(rows.flatMap(({ ends }) => ends.map(({ base }) => base)));
    this.usesLinks = usesLinks;
    this.groups = new Map();
    for (const base of named) for (const member of base.members) this.groups.set(member, Forecast.alone(member));
    for (const { ends: [one, other] } of apart) {
      this.groupOf(one).shunned.push(other);
      this.groupOf(other).shunned.push(one);
    }
    for (const { row, ends } of rows) if (row.verdict === "duplicate") this.join(...ends);
    // A decision that keeps apart two records which the others join. A run refuses it.
    this.contradiction = apart.find(({ ends }) => this.areJoined(...ends))?.row;
    if (usesLinks) this.followLinks([...named]);
    this.partings = new Map();
    for (const { row, ends } of apart) kept(this.partings, this.keyOfGroups(...ends), () => []).push(row);
  }

  static alone(member) {
    return { members: [member], shunned: [], sources: loneSourcesOf(member) };
  }

  followLinks(named) {
    const numbers = ({ members: [one, other] }) => [one.number, other.number];
    const links = named.flatMap((base) => base.links).map((link) => [link.turn, ...numbers(link), link.members]);
    links.sort((one, other) => one[0] - other[0] || one[1] - other[1] || one[2] - other[2]);
    for (const [, , , ends] of links) if (this.mayJoin(...ends)) this.join(...ends);
    for (const base of named.filter(({ isLoose }) => isLoose)) {
      for (const one of base.members) for (const other of base.members) if (this.mayJoin(one, other)) this.join(one, other);
    }
  }

  groupOf(member) {
    return this.groups.get(member) ?? (this.usesLinks ? member.base : kept(this.groups, member, () => Forecast.alone(member)));
  }

  groupsOf(some) {
    return [...new Set(some.map((member) => this.groupOf(member)))];
  }

  keyOfGroups(one, other) {
    return keyOfBoth(this.groupOf(one).members[0].key, this.groupOf(other).members[0].key);
  }

  areJoined(one, other) {
    return this.groupOf(one) === this.groupOf(other);
  }

  shareASource(one, other) {
    const [mine, theirs] = [one, other].map((member) => this.groupOf(member)).map((group) => group.sources ?? group.members.flatMap(loneSourcesOf));
    return mine.some((source) => theirs.includes(source));
  }

  mayJoin(one, other) {
    return !this.areJoined(one, other) && !this.shareASource(one, other) && !this.groupOf(one).shunned.some((each) => this.areJoined(each, other));
  }

  join(one, other) {
    const [small, large] = [this.groupOf(one), this.groupOf(other)].sort((left, right) => left.members.length - right.members.length);
    if (small === large) return;
    for (const member of small.members) this.groups.set(member, large);
    for (const name of ["members", "shunned", "sources"]) for (const each of small[name]) large[name].push(each);
  }

  // The decisions that keep the groups of these two apart.
  between(one, other) {
    return this.partings.get(this.keyOfGroups(one, other)) ?? [];
  }

  asks({ members: ends, turn }) {
    return !this.areJoined(...ends) && !this.between(...ends).length && !(turn !== null && this.shareASource(...ends));
  }
}

// The members that the run has, in the order of their clusters.
function presentIn(group) {
  const own = new Set(group.members);
  const holders = [...new Set(group.members.flatMap(({ cluster }) => cluster ?? []))];
  holders.sort((one, other) => other.size - one.size || (one.id < other.id ? -1 : 1));
  return holders.flatMap((cluster) => cluster.members.filter((member) => own.has(member)));
}

// Records that the page does not list are counted with most of those that it does.
function sizeOf(group) {
  const present = presentIn(group);
  const isHome = (cluster) => cluster.isPartial && 2 * present.filter((member) => member.cluster === cluster).length > cluster.members.length;
  const homes = [...new Set(present.map(({ cluster }) => cluster))].filter(isHome);
  return homes.reduce((total, cluster) => total + cluster.size - cluster.members.length, present.length);
}

// A function of the ledger that is worked out again only after a change.
function followingLedger(make) {
  let version, value;
  return () => {
    if (version !== ledger.version) [value, version] = [make(), ledger.version];
    return value;
  };
}

const nextRun = followingLedger(() => new Forecast(ledger.holding));
