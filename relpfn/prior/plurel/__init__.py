"""The paper's generator, after PluRel (Kothapalli et al., 2026), and the pretraining examples made from it."""

from relpfn.prior.plurel.generator import REL_SALT, Sizes, TableSpec, sample_database, sample_schema, sample_table

__all__ = ["REL_SALT", "Sizes", "TableSpec", "sample_database", "sample_schema", "sample_table"]
