"""Create the record."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer(), "sqlite")
    op.create_table(
        "sweeps",
        Column("number", serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("key", Text, unique=True),
        Column("fingerprint", Text),
        Column("created", Double, nullable=False),
        Column("size", Integer, nullable=False),
        Column("spec", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "studies",
        Column("number", serial, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("key", Text, unique=True),
        Column("fingerprint", Text),
        Column("sweep", Text, ForeignKey("sweeps.id", ondelete="CASCADE"), index=True),
        Column("member", Integer),
        Column("status", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("created", Double, nullable=False),
        Column("started", Double),
        Column("finished", Double),
        Column("turn", Double, nullable=False),
        Column("costs", Text, nullable=False),
        Column("error", Text),
        Column("request", Text, nullable=False),
        Column("summary", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_studies_status", "studies", ["status", "number"])
    columns: dict[str, Column[Any]] = {
        "states": Column("parts", Text, nullable=False),
        "samples": Column("first_row", BigInteger, primary_key=True),
        "results": Column("position", Integer, primary_key=True),
        "documents": Column("name", Text, primary_key=True),
    }
    for name, column in columns.items():
        owner = Column("study", Text, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)
        op.create_table(name, owner, column, Column("data", LargeBinary, nullable=False))
    op.create_table(
        "units",
        Column("id", serial, primary_key=True),
        Column("study", Text, nullable=False, index=True),
        Column("kind", Text),
        Column("position", Integer, nullable=False),
        Column("attempt", Integer, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("available", Double, nullable=False),
        Column("worker", Text),
        Column("pid", Integer),
        Column("revoked", Double),
        Column("data", LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "workers",
        Column("name", Text, primary_key=True),
        Column("slots", Integer, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_table("grids", Column("id", Text, primary_key=True), Column("data", Text, nullable=False))
