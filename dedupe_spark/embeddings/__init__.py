"""Give each record the vectors of its `embedding` fields, from a model or an endpoint, through a cache."""

from dedupe_spark.embeddings.stage import embed, open_embedders

__all__ = ["embed", "open_embedders"]
