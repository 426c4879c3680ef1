"""Add uploads that are not yet datasets, notes on datasets, and when each worker was last seen."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "uploads",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.add_column("datasets", sa.Column("notes", sa.Text, nullable=False, server_default=""))
    op.add_column("workers", sa.Column("seen_at", sa.Double))
