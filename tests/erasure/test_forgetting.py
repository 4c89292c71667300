"""What inference copied from records goes when they do."""

import pytest

from dedupe_spark.datasets.people import people as invented_people
from tests.updating.updated import UpdatedTable

DUMMY = "kein@zyxomma.example"


@pytest.mark.integration
def test_a_dummy_value_leaves_the_inferred_config_with_its_last_holder(spark):
    people = invented_people(400, 0.1, 1).drop(columns="entity").astype(object)
    holders = list(people.id[::10])
    people.loc[people.id.isin(holders), "email"] = DUMMY
    people.loc[people.index[1], "email"] = f"jo{DUMMY}"
    table = UpdatedTable(people)
    assert DUMMY in table.result.config
    table.update(people[:0], deleted=holders[1:])
    assert DUMMY in table.result.config
    table.update(people[:0], deleted=holders[:1])
    assert DUMMY not in f"{table.result.config} {table.result.report} {table.result._run.recipe}"
