// Mark how one value differs from another. Text only ever becomes text nodes.

// A character of a script without spaces, a word or number, a run of spaces, or any other character.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]`;
const PIECE = new RegExp(String.raw`${UNSPACED}\p{M}*|(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}]|(?<=\d)[.,](?=\d))+|\s+|.`, "gsu");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const piecesOf = (text) => text.match(PIECE) ?? [];
const isSpace = (piece) => !piece.trim();
const folded = (piece) => piece.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

// The positions, among those given, of the pieces that find no partner. Each of theirs partners only once.
function unmatched(pieces, positions, theirs, form) {
  const spare = new Map();
  for (const piece of theirs) spare.set(form(piece), (spare.get(form(piece)) ?? 0) + 1);
  return positions.filter((at) => {
    const count = spare.get(form(pieces[at])) ?? 0;
    spare.set(form(pieces[at]), count - 1);
    return count <= 0;
  });
}

function wordsMissed(pieces, theirs, form) {
  return unmatched(pieces, [...pieces.keys()].filter((at) => !isSpace(pieces[at])), theirs, form);
}

// How many characters two words share at their starts, and then at their ends.
function sharedEnds(one, other) {
  const most = Math.min(one.length, other.length);
  let start = 0, end = 0;
  while (start < most && one[start].toLowerCase() === other[start].toLowerCase()) start++;
  while (start + end < most && one.at(-1 - end).toLowerCase() === other.at(-1 - end).toLowerCase()) end++;
  return [start, end];
}

// If a word nearly equals one that the other side has left over, its odd characters stand out.
function markedWord(word, rivals) {
  const letters = [...word];
  let [start, end] = [0, 0];
  for (const rival of rivals) {
    const ends = sharedEnds(letters, rival);
    const shared = ends[0] + ends[1];
    if (shared > start + end && 2 * shared >= Math.max(letters.length, rival.length)) [start, end] = ends;
  }
  if (!(start + end) || /\p{M}/u.test(word)) return element("mark", word);
  const part = (from, to) => letters.slice(from, to).join("");
  const stop = letters.length - end;
  return element("mark", part(0, start), element("b", part(start, stop)), part(stop));
}

function markedText(text, otherText) {
  if (!text || !otherText || text === otherText) return text ? [text] : [];
  const pieces = piecesOf(text), theirs = piecesOf(otherText);
  const lacking = new Set(wordsMissed(pieces, theirs, folded));
  const respelled = new Set(wordsMissed(pieces, theirs, (piece) => piece));
  const rivals = wordsMissed(theirs, pieces, folded).map((at) => [...theirs[at]]);
  const words = (some) => some.filter((piece) => !isSpace(piece));
  const theirWords = words(theirs);
  let position = -1;
  return pieces.map((piece, at) => {
    if (isSpace(piece)) return piece;
    position++;
    if (lacking.has(at)) return markedWord(piece, rivals);
    // The same words in another order, such as a day and a month, are a difference too.
    const isMoved = !lacking.size && !rivals.length && folded(piece) !== folded(theirWords[position]);
    if (!isMoved && !respelled.has(at)) return piece;
    return Object.assign(element("mark", piece), { className: "respelled" });
  });
}
