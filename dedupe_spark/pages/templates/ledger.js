// The decisions made in this browser, beside those that the run has taken, and the CSV file that carries them.
// A row has `ends` (both ids, then both sources), `verdict`, `by` and `time`. Of two rows on one pair the later holds,
// here as in the job, so an undo is a new row too.

const CSV_HEADER = "left_id,right_id,verdict,left_source,right_source,decided_by,decided_at";
const WITHDRAWN = "undecided";
const MOST_STEPS = 2000, MOST_ROWS = 10000;

// A record is [source, id].
const keyOf = (record) => JSON.stringify(record);
const recordsOf = (ends) => [[ends[2], ends[0]], [ends[3], ends[1]]];
const endsOf = (left, right) => [left[1], right[1], left[0], right[0]];

class Ledger {
  constructor({ key, isLink }, taken) {
    this.key = key;
    this.isLink = isLink;
    this.taken = new Map(taken.map((row) => [this.pairKey(row.ends), row]));
    this.isKept = true;
    this.version = 0; // of the rows
    // A step is one act of the reader's: its `label`, its `place` on the page, and its `changes`.
    this.state = { rows: {}, steps: [], undone: [], name: "", place: null };
    this.load();
    if (Object.keys(this.state.rows).length > MOST_ROWS) {
      this.state.rows = Object.fromEntries(this.pending.map((row) => [this.pairKey(row.ends), row]));
    }
  }

  load() {
    this.version++;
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

  // A link's two records are of two tables, and may have one id.
  pairKey(ends) {
    const keys = recordsOf(ends).map(keyOf);
    return (this.isLink ? keys : keys.sort()).join();
  }

  newest(key) {
    const own = this.state.rows[key], taken = this.taken.get(key);
    return own && !(taken?.time >= own.time) ? own : taken;
  }

  verdictOn(ends) {
    return this.newest(this.pairKey(ends))?.verdict ?? WITHDRAWN;
  }

  // What a move noted on the row of this pair, which only this browser knows. It outlasts the run that takes the row.
  moveOn(ends) {
    const key = this.pairKey(ends), own = this.state.rows[key];
    return this.taken.get(key)?.time > own?.time ? undefined : own?.move;
  }

  get holding() {
    const keys = new Set([...this.taken.keys(), ...Object.keys(this.state.rows)]);
    return [...keys].map((key) => this.newest(key)).filter(({ verdict }) => verdict !== WITHDRAWN);
  }

  // What the run has yet to hear. Once a pair has been in a file, a run that this page knows nothing of may have it.
  get pending() {
    const isNews = ([key, row]) => this.newest(key) === row && (row.wasSent || row.verdict !== (this.taken.get(key)?.verdict ?? WITHDRAWN));
    return Object.entries(this.state.rows).filter(isNews).map(([, row]) => row);
  }

  // `wanted` has each pair's `ends` and `verdict`, and any `move`.
  decide(wanted, label, place) {
    const earlier = (ends) => ({ ends, verdict: WITHDRAWN, ...this.newest(this.pairKey(ends)), move: this.moveOn(ends) });
    const changes = wanted.map((after) => ({ before: earlier(after.ends), after }));
    this.write(wanted);
    this.change({ steps: [...this.state.steps, { label, place, changes }].slice(-MOST_STEPS), undone: [] });
  }

  undo() {
    return this.replay("steps", "undone", "before");
  }

  redo() {
    return this.replay("undone", "steps", "after");
  }

  replay(from, to, side) {
    const step = this.state[from].at(-1);
    if (!step) return null;
    this.write(step.changes.map((change) => change[side]));
    this.change({ [from]: this.state[from].slice(0, -1), [to]: [...this.state[to], step] });
    return step;
  }

  write(wanted) {
    this.version++;
    for (const { ends, verdict, move } of wanted) {
      const key = this.pairKey(ends);
      // Later than the row that it replaces, whatever this machine's clock says.
      const time = Math.max(Date.now(), (this.newest(key)?.time ?? 0) + 1);
      this.state.rows[key] = { ends, verdict, move, time, by: this.state.name.trim(), wasSent: this.state.rows[key]?.wasSent };
    }
  }

  // The pending rows, which from now on may have reached a run.
  send() {
    const rows = this.pending.sort((one, other) => one.time - other.time);
    for (const row of rows) Object.assign(row, { wasSent: true, by: row.by || this.state.name.trim() });
    this.change({});
    const lines = rows.map(({ ends: [leftId, rightId, leftSource, rightSource], verdict, by, time }) =>
      [leftId, rightId, verdict, leftSource, rightSource, by, new Date(time).toISOString()].map(csvCell).join(","));
    const text = [CSV_HEADER, ...lines, ""].join("\r\n");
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
