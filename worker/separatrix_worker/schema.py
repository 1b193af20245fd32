"""The record's tables. A change here needs a revision in migrations/versions.

Times are seconds since 1970 by the database's clock, so the clocks of workers' hosts need not agree.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column of exactly this type.
_Serial = BigInteger().with_variant(Integer(), "sqlite")


def _owner() -> Column[str]:
    return Column("study", Text, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)


sweeps = Table(
    "sweeps",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("key", Text, unique=True),
    Column("fingerprint", Text),
    Column("created", Double, nullable=False),
    Column("size", Integer, nullable=False),
    Column("spec", Text, nullable=False),
    sqlite_autoincrement=True,
)

# What a poll reads. Everything large is in other tables.
studies = Table(
    "studies",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("key", Text, unique=True),  # A digest of the idempotency key.
    Column("fingerprint", Text),
    Column("sweep", Text, ForeignKey("sweeps.id", ondelete="CASCADE"), index=True),
    Column("member", Integer),
    Column("status", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created", Double, nullable=False),
    Column("started", Double),
    Column("finished", Double),
    Column("turn", Double, nullable=False),  # The study with the earliest turn is served first.
    Column("costs", Text, nullable=False),  # JSON: the measured seconds a row, by kind of job.
    Column("error", Text),
    Column("request", Text, nullable=False),
    Column("summary", Text),
    Index("ix_studies_status", "status", "number"),
    sqlite_autoincrement=True,
)

states = Table(
    "states",
    metadata,
    _owner(),
    Column("parts", Text, nullable=False),  # JSON: into how many parts each job of the round was split.
    Column("data", LargeBinary, nullable=False),
)

samples = Table(
    "samples",
    metadata,
    _owner(),
    Column("first_row", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# The finished batches of the current round.
results = Table(
    "results",
    metadata,
    _owner(),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

documents = Table(
    "documents",
    metadata,
    _owner(),
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Unfinished work. A unit in a worker's hands outlives its study, so that the worker learns that it must stop.
units = Table(
    "units",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("study", Text, nullable=False, index=True),
    Column("kind", Text),  # The kind of a batch's jobs; null for the coordinator.
    Column("position", Integer, nullable=False, default=0),
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("available", Double, nullable=False, default=0),
    Column("worker", Text),
    Column("pid", Integer),
    Column("revoked", Double),
    Column("data", LargeBinary),
    sqlite_autoincrement=True,
)

# A worker's lease covers all the units that its processes hold.
workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("slots", Integer, nullable=False),  # 0 while it drains.
    Column("expires", Double, nullable=False),
)

grids = Table(
    "grids",
    metadata,
    Column("id", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
