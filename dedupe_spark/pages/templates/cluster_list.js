// The merges to check: the reader confirms a cluster, or splits it into groups.

const clusterList = {
  noun: "Cluster",
  items: data.checks.map((id) => clusters.get(id)),
  buttons: ["confirm"],
  subjectOf: (cluster) => cluster.id,
  indexOf: (id) => clusterList.items.indexOf(clusters.get(id)),
  words: { duplicate: "confirmed", distinct: "split" },

  verdicts() {
    const forecast = nextRun(), byPeople = new Forecast(ledger.holding.filter(({ ends }) => !ledger.moveOn(ends)), false);
    return this.items.map((cluster) => {
      const [group, ...rest] = forecast.groupsOf(cluster.members);
      if (rest.length) return "distinct";
      return sizeOf(group) > 1 && byPeople.groupsOf(presentIn(group)).length === 1 ? "duplicate" : undefined;
    });
  },

  // Confirm each group that is shown.
  decide(at) {
    const groups = groupsAround(this.items[at]).map(presentIn);
    const wanted = groups.flatMap(([first, ...rest]) => rest.map((member) => ({ ends: endsBetween(first, member), verdict: "duplicate" })));
    return { wanted, label: `the cluster of ${nameOf(groups[0][0].record)}: confirmed` };
  },

  show(at) {
    const cluster = this.items[at], { weakLink, merged } = cluster, groups = groupsAround(cluster), sizes = groups.map(sizeOf);
    const isUnchanged = nextRun().groupsOf(cluster.members).length === 1 && sizeOf(nextRun().groupOf(cluster.members[0])) === cluster.size;
    const weak = weakLink && isUnchanged ? [weakLink.left, weakLink.right] : [];
    const about = weak.length ? `The weak link, marked with a bar, is between ${weak.map(nameOf).join(" and ")}, which are ` +
      `${Math.round(100 * weakLink.score)}% likely to be the same. They were joined for ${weakLink.reason}.` : "";
    const table = memberTable(groups, { weak: weak.map(keyOf), controls: (member, group) => moveControls(member, group, groups) });
    byId("reason").textContent = `${count(sizes.reduce((total, size) => total + size), "record")} · ${cluster.id}`;
    byId("view-clusters").replaceChildren(
      element("p", groups.length > 1 ? `The next run makes a cluster of each of these ${count(groups.length)} groups.` : about),
      table,
      merged?.length && isUnchanged ? mergedTable(merged) : "",
    );
    const canConfirm = sizes.some((size) => size > 1);
    const isRough = groups.flatMap(presentIn).some((member) => member.cluster.isPartial || member.cluster.isRough);
    const confirmed = groups.length > 1 ? "the records of each group" : `these ${count(presentIn(groups[0]).length)} records`;
    byId("confirm").disabled = !canConfirm;
    return [
      effect("duplicate", "Confirm", canConfirm ? `keeps ${confirmed} together in every later run.` : "needs two records in one group."),
      effect("distinct", "Take out", "gives a record a group of its own, to which you can move others. The rest stay together.",
        isRough ? "This cluster is linked to more records than the page holds, so the next run may split it otherwise." : ""),
    ];
  },
};

function moveControls(member, group, groups) {
  const move = (to, word) => commit({ wanted: moved(member, groups, to), label: `${nameOf(member.record)}: ${word}` });
  const takeOut = () => move(null, "taken out"), hasMates = presentIn(group).length > 1;
  const main = group === groups[0] ? having({ disabled: !hasMates }, button("Take out", takeOut)) : button("Put back", () => move(groups[0], "put back"));
  if (groups.length === 1) return [main];
  const choices = groups.flatMap((to, at) => (to === group ? [] : [[`Group ${at + 1}`, () => move(to, `moved to group ${at + 1}`)]]));
  const options = [["Move to…"], ...choices, ...(hasMates ? [["A new group", takeOut]] : [])].map(([text, action]) => having({ action }, element("option", text)));
  return [main, having({ ariaLabel: `Move ${nameOf(member.record)} to another group` }, element("select", ...options))];
}

function mergedTable(merged) {
  const heads = element("tr", ...["Merged row", "Value", "From record"].map((name) => element("th", name)));
  const rows = merged.map(([column, value, origin]) =>
    element("tr", element("th", column), having({ dir: "auto" }, element("td", value)), element("td", origin ? nameOf(origin) : "several")));
  return having({ className: "merged" }, element("table", element("thead", heads), element("tbody", ...rows)));
}
