// The run's clusters as the decisions would leave them: less the records taken out, and joined by the duplicates.

class Groups {
  // `clusterOf` gives the cluster id of each record on the page, by its key.
  constructor(decisions, clusters, clusterOf) {
    this.clusters = clusters;
    this.clusterOf = clusterOf;
    this.apart = decisions.filter(({ verdict }) => verdict !== "duplicate");
    // The record that is taken out is the left one of each of its rows.
    const inside = this.apart.map(({ ends }) => recordsOf(ends).map(keyOf)).filter(([one, other]) => this.areMates(one, other));
    this.out = new Set(inside.map(([one]) => one));
    this.parents = new Map();
    this.sizes = new Map();
    for (const { ends } of decisions.filter(({ verdict }) => verdict === "duplicate")) this.join(...this.rootsOf(ends));
  }

  areMates(one, other) {
    return this.clusterOf.has(one) && this.clusterOf.get(one) === this.clusterOf.get(other);
  }

  // A cluster's id, or the key of a record that stands alone.
  nodeOf(record) {
    const key = keyOf(record);
    return this.out.has(key) ? key : (this.clusterOf.get(key) ?? key);
  }

  rootsOf(ends) {
    return recordsOf(ends).map((record) => {
      let node = this.nodeOf(record);
      while (this.parents.has(node)) node = this.parents.get(node);
      return node;
    });
  }

  join(one, other) {
    if (one === other) return;
    this.sizes.set(other, this.sizeOf(one) + this.sizeOf(other));
    this.parents.set(one, other);
  }

  ownSizeOf(node) {
    const cluster = this.clusters.get(node);
    return cluster ? cluster.size - cluster.members.filter(([record]) => this.out.has(keyOf(record))).length : 1;
  }

  sizeOf(root) {
    return this.sizes.get(root) ?? this.ownSizeOf(root);
  }

  // A decision that keeps these two groups apart.
  between(one, other) {
    return this.apart.find(({ ends }) => this.rootsOf(ends).sort().join() === [one, other].sort().join());
  }

  // A decision that keeps apart two records which the others join.
  get contradiction() {
    return this.apart.find(({ ends }) => new Set(this.rootsOf(ends)).size === 1);
  }
}
