"""Explanations as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from dedupe_spark.scoring.verdicts import DecidedBy, Outcome, Verdict
from dedupe_spark.values.text import clipped

if TYPE_CHECKING:
    from dedupe_spark.explain.explanations import ClusterExplanation, Link, PairExplanation

MOST_LINES = 40  # of one list
_MOST_CHARACTERS = 300  # of one value
_WIDEST_PADDING = 80
_WIDTH = 116
_ORIGINS_SHOWN = 8
_PARTS_SHOWN = 10


def rule_of(outcome: Outcome) -> str:
    return (
        f"the {outcome.reason}" if outcome.rung else f"the {'veto' if outcome.is_veto else 'rule'} {outcome.reason!r}"
    )


def cluster_text(found: "ClusterExplanation") -> str:
    record, members = found.record, found.members
    subject = (
        f"Record {record} is" if record else "One record is" if len(members) == 1 else f"{len(members):,} records are"
    )
    others = f", with {len(members) - 1:,} more" if record and len(members) > 1 else ""
    heading = f"{subject} {'alone in' if len(members) == 1 else 'in'} cluster {found.cluster_id}{others}."
    shown = sorted(members, key=lambda key: key not in (members[0], record))[:MOST_LINES]
    member_rows = [(str(key), "preferred" if key == members[0] else "", found.captions[key]) for key in shown]

    wanted = set(sorted(found.links, key=lambda link: (link != found.weakest, record not in link.ends))[:MOST_LINES])
    is_weakest = {found.weakest: "weakest"} if len(found.links) > 1 else {}
    link_rows = [(*_link_row(link), is_weakest.get(link, "")) for link in found.links if link in wanted]

    value_rows = []
    for name, (value, origins) in found.values.items():
        givers = ", ".join(f"{key} ({rule})" for key, rule in origins[:_ORIGINS_SHOWN])
        givers += f" and {len(origins) - _ORIGINS_SHOWN:,} more" if len(origins) > _ORIGINS_SHOWN else ""
        value_rows.append((name, _value(value), f"from {givers}" if givers else ""))

    nearest_rows = [
        (str(link.right), f"score {link.score:.3f}", found.captions[link.right], _outside(link))
        for link in found.nearest
    ]
    return _text(
        [heading],
        _section("Members", member_rows, len(members)),
        _section("Links that hold it together", link_rows, len(found.links)),
        _section("Merged values", value_rows),
        _section("Nearest records in other clusters; give both ids to see why they are apart", nearest_rows),
        ["No other record was proposed as a candidate for it."]
        if record and len(members) == 1 and not nearest_rows
        else [],
    )


def pair_text(found: "PairExplanation") -> str:
    pair, (one, other) = f"Records {found.left} and {found.right}", found.cluster_ids
    if found.together:
        heading = [f"{pair} are together, in cluster {one}."]
    else:
        heading = [f"{pair} are apart, in clusters {one} and {other}.", f"Cause: {found.cause}"]
    value_rows: list[tuple[str, ...]] = []
    for name, values in found.values.items():
        for label, key, raw, normalised in (
            (name, found.left, values.left, values.left_normalised),
            ("", found.right, values.right, values.right_normalised),
        ):
            value_rows.append(
                (label, str(key), _value(raw), f"-> {_value(normalised, '(unknown, or set aside)')}" if raw else "")
            )
    signals = "  ".join(f"{name}={value:.4g}" for name, value in {"score": found.score, **found.signals}.items())
    proposed = f"Found by the rung {found.rung}. On their own:" if found.rung else "Not a candidate pair. On their own:"
    return _text(
        [*heading, *(f"  {reason}" for reason in found.reasons)],
        _section("Links between them", [_link_row(link) for link in found.path[:MOST_LINES]], len(found.path)),
        _section("Values, as written -> normalised", value_rows),
        ["Signals", *textwrap.wrap(signals, _WIDTH, initial_indent="  ", subsequent_indent="  ")],
        _section("The score's parts, in log odds: above 0 in all is likelier than not", _part_rows(found.parts)),
        ["Rule", f"  {proposed} {found.verdict} ({found.rule}).", *_check_lines(found)],
    )


def _part_rows(parts: dict[str, float]) -> list[tuple[str, str]]:
    shown, rest = list(parts.items())[:_PARTS_SHOWN], list(parts.values())[_PARTS_SHOWN:]
    shown += [(f"{len(rest)} smaller parts", sum(rest))] if rest else []
    return [(f"{value:+6.2f}", name) for name, value in shown]


def _check_lines(found: "PairExplanation") -> Iterator[str]:
    """The rule that decided, a veto that a key overrules, and else the rules that could have joined them."""
    first = next((check for check in found.checks if check.holds), None)
    is_vetoed = first is not None and first.verdict in (Verdict.DISTINCT, Verdict.SERIES)
    for check in found.checks:
        could_join = check.verdict == Verdict.DUPLICATE != found.verdict and not is_vetoed
        if check.rule == found.rule or (check is first and is_vetoed) or could_join:
            state = "Fails" if not check.holds else "Holds" if check.rule == found.rule else "Holds, but is overruled"
            name = f" {check.rule!r}" if check.is_named else ""
            yield f"  {state}: the {check.verdict} rule{name}, with {', '.join(check.bounds)}"


def _link_row(link: "Link") -> tuple[str, ...]:
    decider = (
        f" ({link.decided_by})" if link.decided_by not in (DecidedBy.KEY, DecidedBy.RULE, DecidedBy.PERSON) else ""
    )
    return f"{link.left} - {link.right}", f"score {link.score:.3f}", link.reason + decider


def _outside(link: "Link") -> str:
    return (
        "a match on its own, but kept apart" if link.verdict == Verdict.DUPLICATE else f"{link.verdict}: {link.reason}"
    )


def _value(text: str | None, absent: str = "(missing)") -> str:
    return clipped(text, _MOST_CHARACTERS) if text else absent


def _section(title: str, rows: Sequence[Sequence[str]], total: int = 0) -> list[str]:
    more = [f"  and {total - len(rows):,} more"] if total > len(rows) else []
    return [title, *_table(rows), *more] if rows else []


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def _text(*sections: Iterable[str]) -> str:
    return "\n\n".join(text for lines in sections if (text := "\n".join(map(_printable, lines))))


def _printable(line: str) -> str:
    """A record's line breaks and escape codes must not act on the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
