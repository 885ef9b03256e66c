"""The tables of vectors. Each has one partition per collection, with its own HNSW index."""

from typing import NamedTuple


class VectorTable(NamedTuple):
    """Each field is a placeholder in queries/vector_index.sql."""

    table_name: str
    vector_column: str
    distance_operator: str
    operator_class: str
    hnsw_options: str = ""


ACPVS = VectorTable("acpvs", "root", "<#>", "sparsevec_ip_ops")
# With pgvector's default of 64, a search among many near-duplicates reaches too few clusters.
PHOTO_CODES = VectorTable(
    "photo_codes", "code", "<~>", "bit_hamming_ops", "WITH (ef_construction = 200)"
)
# This has most of the rows. pgvector's defaults, 16 and 64, recalled no more in `bench scale`.
REGION_CODES = VectorTable(
    "region_codes", "code", "<~>", "bit_hamming_ops", "WITH (m = 10, ef_construction = 32)"
)
VECTOR_TABLES = ACPVS, PHOTO_CODES, REGION_CODES
