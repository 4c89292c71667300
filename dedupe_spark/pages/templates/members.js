// The page's records, and what the job finds among them whatever people decide.
// A member is a record with its `values`, its `cluster` in this run, and its `base`: the cluster that it would have
// if nobody had decided anything. One that only a decision names has no cluster.

const data = JSON.parse(document.getElementById("queue").textContent);
const { settings } = data;
const clusters = new Map(), members = new Map(), bases = new Map();

const kept = (map, key, make) => (map.has(key) ? map : map.set(key, make())).get(key);
const memberOf = (record) => members.get(keyOf(record)) ?? enrol(record);
const membersAt = (ends) => recordsOf(ends).map(memberOf);
const endsBetween = (one, other) => endsOf(one.record, other.record);
const keyOfBoth = (one, other) => (one < other ? `${one} ${other}` : `${other} ${one}`);

function enrol(record, cluster, baseId = cluster?.id ?? keyOf(record)) {
  // Of a cluster that is too large for the page some links are unknown, so any two members are taken to have one.
  const base = kept(bases, cluster?.isPartial ? cluster.id : baseId, () => ({ members: [], links: [], isLoose: cluster?.isPartial }));
  const member = { record, key: keyOf(record), cluster, base };
  for (const holder of [base, cluster]) holder?.members.push(member);
  members.set(member.key, member);
  return member;
}

// The members by their numbers, which are in the job's order.
function readClusters() {
  const numbered = new Map(), copies = new Map();
  for (const { members: rows, ...facts } of data.clusters) {
    const cluster = { ...facts, members: [], isPartial: rows.length < facts.size };
    clusters.set(cluster.id, cluster);
    for (const [record, number, baseId, firstCopy, values] of rows) {
      const member = Object.assign(enrol(record, cluster, baseId), { number, values });
      numbered.set(number, member);
      if (!cluster.isPartial) kept(copies, firstCopy, () => []).push(member);
    }
  }
  for (const [number, member] of numbered) member.copies = copies.get(number) ?? [member];
  return numbered;
}

// A doubt is a pair that a run asks about if its records are apart and no person has said so. Any link is one too.
function readTies(numbered) {
  const found = new Map();
  const add = (doubt) => {
    const [one, other] = doubt.members.sort((left, right) => left.number - right.number);
    found.set(keyOfBoth(one.key, other.key), doubt);
    if (doubt.turn !== null && one.base === other.base) one.base.links.push(doubt);
  };
  for (const [left, right, score, reason, turn] of data.ties) {
    add({ members: [numbered.get(left), numbered.get(right)], score, reason: settings.reasons[reason], turn });
  }
  // Copies have the links of the first of them.
  for (const link of [...found.values()].filter(({ turn }) => turn !== null)) {
    for (const one of link.members[0].copies) {
      for (const other of link.members[1].copies) {
        if (one !== other && !found.has(keyOfBoth(one.key, other.key))) add({ ...link, members: [one, other], isInherited: true });
      }
    }
  }
  return found;
}

// The likeliest pair of each of this run's questions comes with longer values, and with their likeness.
function readPairs(ties) {
  const heads = data.pairs.map((pair) => {
    const ends = recordsOf(pair.ends).map((record, side) => members.get(keyOf(record)) ?? enrol(record, clusters.get(pair.clusters[side])));
    [ends[0].values, ends[1].values] = [pair.left, pair.right];
    const key = keyOfBoth(ends[0].key, ends[1].key), turn = ties.get(key)?.turn ?? null;
    ties.delete(key);
    return [key, { ...pair, members: ends, turn }];
  });
  return new Map([...heads, ...ties].sort(([, one], [, other]) => other.score - one.score));
}

// The likeliest first. A link compares two tables, and forms no clusters.
const doubts = settings.isLink ? new Map() : readPairs(readTies(readClusters()));
const doubtOn = (ends) => doubts.get(keyOfBoth(...recordsOf(ends).map(keyOf)));

// Browsers may give all local files one store. Every run in one output folder has the same place in it.
settings.key += location.pathname.replace(/(\/current|\/runs\/[^/]+)?\/[^/]*$/, "");
const ledger = new Ledger(settings, data.taken);
