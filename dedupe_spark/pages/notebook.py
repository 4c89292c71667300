"""A result as a notebook shows it: its figures, and the merges that are most worth a look."""

from dedupe_spark.pages.clusters import member_columns, with_members
from dedupe_spark.pages.notable import notable_clusters
from dedupe_spark.pages.rendering import render
from dedupe_spark.publishing.messages import figures
from dedupe_spark.publishing.run_reader import RunReader

_CLUSTERS_SHOWN = 3


def result_html(run: RunReader) -> str:
    notable = notable_clusters(run)
    weakest = {each: notable.described[each] for each in notable.weakest[:_CLUSTERS_SHOWN]}
    clusters = with_members(run, weakest)
    view = {
        "figures": figures(run.report).splitlines(),
        "notes": run.report["warnings"],
        "columns": member_columns(run),
        "weakest": [clusters[each] for each in weakest],
    }
    return render("result.html", view)
