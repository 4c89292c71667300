// The decisions made on this page, which the browser keeps, and the CSV file that holds them.

const CSV_HEADER = "left_id,right_id,verdict,left_source,right_source,decided_by,decided_at";

class Progress {
  constructor(key, pairs) {
    this.key = key;
    this.pairs = pairs;
    this.isKept = true;
    // `steps` is every decision in the order made, so undoing one brings back the verdict that it replaced.
    this.state = { steps: [], position: 0, name: "", isSaved: true };
    this.load();
  }

  load() {
    try {
      Object.assign(this.state, JSON.parse(localStorage.getItem(this.key)));
    } catch {
      this.isKept = false;
    }
  }

  change(changes) {
    Object.assign(this.state, changes);
    try {
      localStorage.setItem(this.key, JSON.stringify(this.state));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
  }

  // The step that holds, by the position of its pair.
  get decided() {
    return new Map(this.state.steps.map((step) => [step.at, step]));
  }

  // Then on to the next undecided pair, going round to those that were skipped.
  decide(verdict) {
    const { position: at, name, steps } = this.state;
    const decided = this.decided;
    const open = [...this.pairs.keys()].filter((other) => other !== at && !decided.has(other));
    const step = { at, verdict, name: name.trim(), time: new Date().toISOString() };
    this.change({ steps: [...steps, step], position: open.find((other) => other > at) ?? open[0] ?? at, isSaved: false });
  }

  undo() {
    const { steps } = this.state;
    if (steps.length) this.change({ steps: steps.slice(0, -1), position: steps.at(-1).at, isSaved: false });
  }

  move(by) {
    this.change({ position: Math.min(Math.max(this.state.position + by, 0), this.pairs.length - 1) });
  }

  // A pair that is kept apart though a chain of duplicates joins it. A run would refuse the file.
  get contradiction() {
    const parents = new Map();
    const root = (record) => (parents.has(record) ? root(parents.get(record)) : record);
    const roots = ({ at }) => [0, 1].map((side) => root(JSON.stringify([this.pairs[at].ends[side], this.pairs[at].ends[side + 2]])));
    const steps = [...this.decided.values()];
    for (const step of steps.filter(({ verdict }) => verdict === "duplicate")) {
      const [one, other] = roots(step);
      if (one !== other) parents.set(one, other);
    }
    return steps.find((step) => step.verdict !== "duplicate" && new Set(roots(step)).size === 1);
  }

  get csv() {
    const rows = [...this.decided.values()].sort((one, other) => one.at - other.at).map(({ at, verdict, name, time }) => {
      const [leftId, rightId, leftSource, rightSource] = this.pairs[at].ends;
      return [leftId, rightId, verdict, leftSource, rightSource, name, time].map(csvCell).join(",");
    });
    const text = [CSV_HEADER, ...rows, ""].join("\r\n");
    // Without a byte order mark Excel takes UTF-8 for the local code page.
    return /[^\0-\x7f]/.test(text) ? "\ufeff" + text : text;
  }
}

// An apostrophe keeps a spreadsheet from running a cell as a formula, and the reader of decisions takes it off.
function csvCell(value) {
  let text = value ?? "";
  if (/^'*\s*[-=+@]/.test(text) && !/^[-+][\d.,]+$/.test(text)) text = "'" + text;
  return /^[\w.:-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`;
}
