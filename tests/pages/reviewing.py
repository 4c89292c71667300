"""What a reader does on the review page."""

from dedupe_spark.decisions.file import read_decisions


def visit(page, output, name="review.html"):
    page.goto((output / "current" / name).as_uri())
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, path):
    with page.expect_download() as download:
        press(page, "Control+s")
    download.value.save_as(path)
    return read_decisions(path, None)


def decided(page):
    return int(page.inner_text("#progress").split()[0])


def groups_shown(page):
    """The names in each group of the cluster that is open."""
    return [
        set(body.locator("th bdi").all_inner_texts()) for body in page.locator("#view-clusters .members tbody").all()
    ]


def row_of(page, name):
    return page.locator("#view-clusters .members tr", has=page.get_by_text(name, exact=True))
