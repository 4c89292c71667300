"""The clusters and the open questions: as the review page shows them, and as a run gives them."""

from typing import NamedTuple

from tests.cli.runs import Published

# Leafs through every list with the page's own buttons, and reads only what is then on the screen.
_READ_EVERYTHING = """() => {
    const one = (selector) => document.querySelector(selector);
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const namesIn = (body) => all("th bdi", body).map((name) => name.textContent);
    const groupsIn = (view) => all(`${view} .members tbody`).map(namesIn);
    const groups = [], questions = [];
    const leafThrough = (tab, read) => {
        one(tab).click();
        while (!one("#back").disabled) one("#back").click();
        for (let isLast = !one("#position").textContent; !isLast; one("#skip").click()) {
            read();
            isLast = one("#skip").disabled;
        }
    };
    leafThrough("#tab-pairs", () => {
        const mates = groupsIn("#mates"), ends = all("#left bdi, #right bdi").map((name) => name.textContent);
        const sides = ends.map((name) => mates.find((group) => group.includes(name)) ?? [name]);
        groups.push(...sides);
        if (one("#verdict").hidden) questions.push(sides);
    });
    leafThrough("#tab-clusters", () => groups.push(...groupsIn("#view-clusters")));
    for (;;) {
        one("#tab-decisions").click();
        const seen = new Set(groups.flat());
        const unseen = all("#ledger b + button").find((button) => !seen.has(button.previousSibling.textContent));
        if (!unseen) return [groups, questions];
        unseen.click();
        groups.push(...groupsIn("#view-clusters"));
    }
}"""


class Outcome(NamedTuple):
    clusters: set  # of sets of names
    questions: list  # of sets of two clusters


def shown_outcome(page):
    groups, questions = page.evaluate(_READ_EVERYTHING)
    return Outcome(set(map(frozenset, groups)), [frozenset(map(frozenset, sides)) for sides in questions])


def published_outcome(output):
    def name(id, source):
        return f"{id} of {source}" if isinstance(source, str) else id

    run, names = Published(output), {}
    for row in run["members"].itertuples():
        names.setdefault(row.cluster_id, set()).add(name(row.record_id, row.source))
    cluster_of = {each: frozenset(cluster) for cluster in names.values() for each in cluster}
    questions = {
        frozenset((cluster_of[name(row.left_id, row.left_source)], cluster_of[name(row.right_id, row.right_source)]))
        for row in run["review"].itertuples()
    }
    return Outcome(set(cluster_of.values()), list(questions))


def assert_run_gives(shown, before, after):
    """The clusters that the page does not show must stay as they were."""
    seen = frozenset().union(*shown.clusters)
    assert after.clusters == shown.clusters | {cluster for cluster in before.clusters if not cluster & seen}
    assert set(after.questions) == set(shown.questions)
    assert len(after.questions) == len(shown.questions)
