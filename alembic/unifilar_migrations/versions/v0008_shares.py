"""Links that share one run or one experiment."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "shares",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("run_id", sa.String(32), sa.ForeignKey("runs.id", ondelete="CASCADE")),
        sa.Column(
            "experiment_id", sa.String(32), sa.ForeignKey("experiments.id", ondelete="CASCADE")
        ),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_index("shares_by_run", "shares", ["run_id"], unique=True)
    op.create_index("shares_by_experiment", "shares", ["experiment_id"], unique=True)
