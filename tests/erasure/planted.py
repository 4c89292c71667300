"""A table of people in which two records hold words that nothing else does, and a search for those words."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from dedupe_spark.arrays import hash_strings, mix
from dedupe_spark.cli import main
from dedupe_spark.publishing.stored_run import open_run
from tests.embeddings.stand_in import serving

HEADER = "id,name,street,email,born,note,seen"
OTHERS = """\
1,Marta Okafor,12 Linden Road,marta@post.example,1971-03-04,,2026-01-01
2,Marta Okafor,12 Linden Rd,marta@post.example,1971-03-04,,2026-01-01
3,Piet Brandsma,4 Quay Street,piet@post.example,1988-11-30,,2026-01-01
4,Ines Carvalho,77 Mill Lane,ines@post.example,1964-07-19,,2026-01-01
5,Ines Carvalho,77 Mill Lane,ines@post.example,1964-07-19,,2026-01-01
6,Tomas Havel,9 Orchard Close,tomas@post.example,1993-02-08,,2026-01-01
7,Ruth Adeyemi,31 Station Road,ruth@post.example,1959-09-23,,2026-01-01
8,R. Adeyemi-Cole,2 Harbour View,rac@work.example,1959-09-23,,2026-01-01
"""
# The first leads Marta's cluster, and has an older copy. The second is alone, and has a line that cannot be read.
DELETED, ERASED = "kx-first", "kx-second"
PLANTED = f"""\
{DELETED},Marta Zyxomma Okafor,12 Linden Road Quokkahouse,marta@post.example,vendemiaire,jabberwock snark,2026-02-01
{DELETED},Marta Wuzzleby,12 Linden Road,marta@post.example,,,2025-01-01
{ERASED},Piet Vrooglin,4 Quay Street Xanthorp,vrooglin@post.example,fructidor,snark bandersnatch,2026-02-01
{ERASED},Piet Mimsyborough,4,Quay Street,a,cell,too,many,for,it
"""
OF_DELETED = ["zyxomma", "quokkahouse", "vendemiaire", "jabberwock", "wuzzleby"]
OF_BOTH = [*OF_DELETED, "vrooglin", "xanthorp", "fructidor", "bandersnatch", "mimsyborough", "snark", DELETED, ERASED]
DECISIONS = f"left_id,right_id,verdict,decided_by\n{ERASED},6,distinct,Ann\n7,8,duplicate,Ann\n"


def config_for(server):
    address = f"http://127.0.0.1:{server.server_port}/v1"
    meaning = {"columns": ["name", "note"], "model": "letters", "endpoint": address, "api_key_env": "TEST_KEY"}
    fields = {"name": "person", "street": "address", "email": "email", "born": "date", "note": "text"}
    return {
        "input": {"max_rejected_share": 0.5},
        "newest_copy": "seen",
        "fields": fields | {"meaning": {"type": "embedding", **meaning}},
        "keys": [{"normalised": ["email"]}],
        "rules": [{"duplicate": {"name": 0.99, "street": 0.99}}, {"review": {"street": 0.5}}],
    }


def command(*arguments):
    assert main(list(map(str, arguments))) == 0


def traces(storage, folder, words):
    """Each file's words, among its bytes and, of Parquet, among its values."""
    found = {}
    for name in storage.sizes_in(folder):
        if (local := storage.local_path(f"{folder}/{name}")) and local.is_dir():
            continue
        with storage.open(f"{folder}/{name}") as stream:
            content = stream.read()
        values = pq.read_table(io.BytesIO(content)).to_pylist() if name.endswith(".parquet") else ""
        text = f"{name} {content.decode(errors='replace')} {values}".lower()
        if held := [word for word in words if word in text]:
            found[name] = held
    return found


def is_counted(storage, run, word):
    """Whether the run's frequencies know the word, which they do by its hash."""
    return open_run(run, storage).matcher.frequencies.log_count(mix(hash_strings(pa.array([word]))))[0] > 0


def cluster_ids(storage, run):
    members = open_run(run, storage).folder.read("members")
    return dict(zip(members["record_id"].to_pylist(), members["cluster_id"].to_pylist(), strict=True))


def delete_one_and_erase_both(storage, output, scratch):
    """The whole story, in an output folder on any storage."""
    (people := scratch / "people.csv").write_text(f"{HEADER}\n{OTHERS}{PLANTED}")
    (decisions := scratch / "decisions.csv").write_text(DECISIONS)
    (deleted := scratch / "deleted.csv").write_text(f"id\n{DELETED}\n")
    flags = "--output", output, "--export", "csv", "--run-id"
    with serving() as server:
        (config := scratch / "config.yaml").write_text(json.dumps(config_for(server)))
        command("run", people, "--config", config, "--decisions", decisions, *flags, "monday")
        places = {name.removeprefix("runs/monday/").split("/part-")[0] for name in traces(storage, output, OF_BOTH)}
        assert {"merged", "rejected", "review.csv", "report.json", "report.html", "review.html"} < places
        assert {"state/features", "state/records", "decisions"} < places
        assert any(place.startswith("cache/vectors") for place in places)
        assert is_counted(storage, f"{output}/runs/monday", "snark")

        command("update", "--deleted", deleted, *flags, "tuesday")
        assert traces(storage, f"{output}/runs/tuesday", OF_DELETED) == {}
        assert {name.split("/")[0] for name in traces(storage, f"{output}/runs/tuesday", [DELETED])} <= {
            "changes",
            "changes.csv",
        }
        before = {run: cluster_ids(storage, f"{output}/runs/{run}") for run in ("monday", "tuesday")}

        command("erase", output, DELETED, ERASED)
        assert traces(storage, output, OF_BOTH) == {}
        assert {name.split("/")[0] for name in storage.sizes_in(f"{output}/runs")} == {"monday", "tuesday"}
        for run, ids in before.items():
            assert cluster_ids(storage, f"{output}/runs/{run}") == {each: ids[each] for each in "12345678"}
            assert not is_counted(storage, f"{output}/runs/{run}", "snark")
            kept = traces(storage, f"{output}/runs/{run}", ["okafor"])
            assert {"merged.csv", "report.html", "review.html"} < set(kept)

        server.batches.clear()
        people.write_text(f"{HEADER}\n{OTHERS}")
        command("run", people, "--config", config, *flags, "wednesday")
        assert cluster_ids(storage, output) == cluster_ids(storage, f"{output}/runs/tuesday")
        assert server.batches == []
        assert traces(storage, output, OF_BOTH) == {}
