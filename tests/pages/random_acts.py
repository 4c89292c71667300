"""A reader who decides, takes out, puts back, splits, withdraws and undoes at random."""

from collections import Counter

from tests.pages.reviewing import groups_shown, press, row_of


class RandomReader:
    def __init__(self, page, random):
        self.page, self.random, self.done = page, random, Counter()

    def act(self, times):
        acts = {self.answer: 8, self.rearrange: 5, self.confirm: 1, self.withdraw: 2, self.undo: 2}
        for act in self.random.choices(list(acts), list(acts.values()), k=times):
            act()
            assert not self.page.is_visible("#contradiction")

    def answer(self):
        if self._go_somewhere("pairs"):
            self._click(
                self.page.locator("#" + self.random.choice(("duplicate", "duplicate", "distinct", "series"))), "decide"
            )

    def confirm(self):
        if self._go_somewhere("clusters"):
            self._click(self.page.locator("#confirm"), "confirm")

    def rearrange(self):
        """Some moves in one cluster, which is on the list or else comes from a question."""
        from_pair = self.random.random() < 0.5 and self._go_somewhere("pairs")
        if (from_pair and self._click_any(self.page.locator("#mates button"), "open")) or self._go_somewhere(
            "clusters"
        ):
            for _ in range(self.random.randint(1, 4)):
                self._move()

    def withdraw(self):
        self.page.click("#tab-decisions")
        self._click_any(self.page.locator("#ledger button", has_text="Withdraw"), "withdraw")

    def undo(self):
        for _ in range(self.random.randint(1, 3)):
            self._click(self.page.locator("#undo"), "undo")
        if self.random.random() < 0.3:
            self._click(self.page.locator("#redo"), "redo")

    def _move(self):
        """The record must go where it is sent, and no other may move."""
        groups = groups_shown(self.page)
        name = self.random.choice(sorted(self.random.choice(groups)))
        row, to = row_of(self.page, name), None
        if len(groups) > 1 and self.random.random() < 0.4:
            choice = self.random.choice(row.locator("option").all_inner_texts()[1:])
            row.locator("select").select_option(label=choice)
            to = groups[int(choice.split()[1]) - 1] if choice.startswith("Group") else None
            self.done["split"] += 1
        elif name not in groups[0]:
            to = groups[0]
            assert self._click(row.get_by_text("Put back"), "put back")
        elif not self._click(row.get_by_text("Take out"), "take out"):
            return
        wanted = {frozenset(group - {name}) for group in groups if group is not to} | {frozenset({name, *(to or ())})}
        assert set(map(frozenset, groups_shown(self.page))) == wanted - {frozenset()}

    def _go_somewhere(self, tab):
        self.page.click(f"#tab-{tab}")
        if position := self.page.inner_text("#position").replace(",", ""):
            _, at, _, total = position.split()
            steps = self.random.randint(max(1 - int(at), -12), min(int(total) - int(at), 12))
            press(self.page, *["ArrowRight" if steps > 0 else "ArrowLeft"] * abs(steps))
        return bool(position)

    def _click_any(self, buttons, kind):
        return buttons.count() and self._click(buttons.nth(self.random.randrange(buttons.count())), kind)

    def _click(self, button, kind):
        if is_enabled := button.is_enabled():
            button.click()
            self.done[kind] += 1
        return is_enabled
