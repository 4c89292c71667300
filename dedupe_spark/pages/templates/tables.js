// What the lists share: two records side by side, and groups of them as a table. Columns that differ come first.

const byId = (id) => document.getElementById(id);
const count = (number, noun = "") => `${number.toLocaleString("en")} ${noun}${noun && number !== 1 ? "s" : ""}`.trim();
const having = (properties, node) => Object.assign(node, properties);
const nameOf = ([source, id]) => (source === null ? id : `${id} of ${source}`);
const pairName = (ends) => recordsOf(ends).map(nameOf).join(" and ");
const button = (text, action) => having({ action }, element("button", text));
const valueCell = (text, other) => having({ dir: "auto" }, element("td", ...markedText(text, other)));

function effect(tone, name, text, warning = "") {
  return having({ className: tone }, element("div", element("b", name), ` ${text} `, element("em", warning)));
}

function shortened(text, most = settings.memberCharacters) {
  const characters = text?.length > most ? [...text] : [];
  return characters.length > most ? `${characters.slice(0, most).join("")}…` : text;
}

// A record's first two values, which are those that say most about it, but for any in the `columns` shown beside them.
function caption(values, columns = []) {
  const places = [...values.keys()].filter((at) => values[at]).slice(0, 2).filter((at) => columns.every((column) => column.at !== at));
  return having({ className: "caption", dir: "auto" }, element("small", places.map((at) => shortened(values[at], 60)).join(" · ")));
}

// The filled columns: those with rival values, those that some of the rows lack, and then the rest.
function differingFirst(rows) {
  const columns = settings.columns.map((column, at) => {
    const values = new Set(rows.map((row) => row[at] || "")), differs = values.size > 1;
    values.delete("");
    return { ...column, at, differs, kinds: Math.min(values.size, 2) };
  });
  return columns.filter(({ kinds }) => kinds).sort((one, other) => other.kinds - one.kinds || other.differs - one.differs);
}

function fieldRows(left, right, likeness = {}) {
  const isCut = (text) => text?.endsWith("…") && [settings.memberCharacters, settings.mostCharacters].includes([...text].length - 1);
  return differingFirst([left, right]).map(({ name, isCompared, at, differs }) => {
    const alike = differs && at in likeness ? element("small", `${likeness[at]}% alike`) : "";
    const head = element("th", name, alike, [left[at], right[at]].some(isCut) ? " (only the start)" : "");
    const row = element("tr", head, valueCell(left[at], right[at]), valueCell(right[at], left[at]));
    row.classList.toggle("differs", differs);
    row.classList.toggle("uncompared", !isCompared);
    return row;
  });
}

// Words that the first member lacks are marked. `controls` gives what stands before a member's name.
function memberTable(groups, { weak = [], controls = () => [] } = {}) {
  const listed = groups.map(presentIn);
  const values = new Map(listed.flat().map((member) => [member, member.values.map((text) => shortened(text))]));
  const columns = differingFirst([...values.values()]), first = values.get(listed[0][0]);
  const across = (className, text) => having({ className }, element("tr", having({ colSpan: columns.length + 1 }, element("th", element("span", text)))));
  const bodies = groups.map((group, number) => {
    const rows = listed[number].map((member) => {
      const cells = columns.map(({ at }) => valueCell(values.get(member)[at], first[at]));
      const row = element("tr", element("th", ...controls(member, group), element("bdi", nameOf(member.record))), ...cells);
      row.classList.toggle("weak", weak.includes(member.key));
      return row;
    });
    const size = sizeOf(group), heading = groups.length > 1 ? [across("group", `Group ${number + 1} · ${count(size, "record")}`)] : [];
    const rest = size > rows.length ? [across("rest", `And ${count(size - rows.length, "more record")}, not shown.`)] : [];
    return element("tbody", ...heading, ...rows, ...rest);
  });
  // A table that scrolls would squeeze each column to its longest word.
  const widthOf = (at) => Math.min(Math.max(...[...values.values()].map((row) => row[at]?.length ?? 0)) + 4, 36);
  const heads = columns.map(({ name, at, differs }) => having({ className: differs ? "differs" : "", style: `min-width: ${widthOf(at)}ch` }, element("th", name)));
  const table = element("table", element("thead", element("tr", element("th", "Record"), ...heads)), ...bodies);
  return having({ className: "scrolls" }, element("div", having({ className: "members" }, table)));
}
