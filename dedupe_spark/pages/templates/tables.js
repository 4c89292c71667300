// What the lists share: the page's data, and a cluster's members as a table.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("queue").textContent);
const { settings } = data;
const clusters = new Map(data.clusters.map((cluster) => [cluster.id, cluster]));
const clusterOf = new Map([
  ...data.clusters.flatMap(({ id, members }) => members.map(([record]) => [keyOf(record), id])),
  ...data.pairs.flatMap((pair) => pair.clusters.map((id, side) => [keyOf(recordsOf(pair.ends)[side]), id])),
]);
// Browsers may give all local files one store. Every run in one output folder has the same place in it.
settings.key += location.pathname.replace(/(\/current|\/runs\/[^/]+)?\/[^/]*$/, "");
const ledger = new Ledger(settings, data.taken);

const count = (number, noun = "") => `${number.toLocaleString("en")} ${noun}${noun && number !== 1 ? "s" : ""}`.trim();
const having = (properties, node) => Object.assign(node, properties);
const nameOf = ([source, id]) => (source === null ? id : `${id} of ${source}`);
const pairName = (ends) => recordsOf(ends).map(nameOf).join(" and ");
const button = (text, action) => having({ action }, element("button", text));

function effect(tone, name, text, warning = "") {
  return having({ className: tone }, element("div", element("b", name), ` ${text} `, element("em", warning)));
}

// Words that the first member lacks are marked. `control` gives what stands before a member's name.
function memberTable(cluster, groups, control = () => "") {
  const { members, size, weakLink } = cluster;
  const filled = [...settings.memberColumns.keys()].filter((at) => members.some(([, values]) => values[at]));
  const weak = weakLink ? [weakLink.left, weakLink.right].map(keyOf) : [];
  const rows = members.map(([record, values]) => {
    const cells = filled.map((at) => having({ dir: "auto" }, element("td", ...markedText(values[at], members[0][1][at]))));
    const row = element("tr", element("th", control(record), element("bdi", nameOf(record))), ...cells);
    row.classList.toggle("weak", weak.includes(keyOf(record)));
    row.classList.toggle("out", groups.out.has(keyOf(record)));
    return row;
  });
  const heads = element("tr", ...["Record", ...filled.map((at) => settings.memberColumns[at])].map((name) => element("th", name)));
  const table = having({ className: "members" }, element("table", element("thead", heads), element("tbody", ...rows)));
  const rest = size > members.length ? `And ${count(size - members.length, "more record")}, not shown.` : "";
  return having({ className: "scrolls" }, element("div", table, rest));
}
