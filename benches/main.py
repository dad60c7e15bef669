"""Runs the benchmarks; `benches/run` sets up what they need. A wrong answer ends it with exit code 1."""

import argparse
import resource
import tempfile
from pathlib import Path

import cgroup
import changes
import crowd
import fleet
import formats
import lake
import one_more_row
import postgres
import recovery
import restart
import state_checkpoints
import state_large
import state_small
import throughput
from figures import Figures

PARTS = {
    "throughput": throughput.against_flink,
    "postgres": postgres.against_copy,
    "formats": formats.decoding,
    "changes": changes.from_postgres,
    "lake": lake.partitioned_parquet,
    "growth": throughput.growth,
    "one-more-row": one_more_row.against_state,
    "state-large": state_large.ours,
    "state-flink": state_large.flink,
    "state-checkpoints": state_checkpoints.few_changes,
    "state-small": state_small.against_baseline,
    "recovery": recovery.against_flink,
    "restart": restart.small_job,
    "restart-large": restart.large_state,
    "crowd": crowd.mass_failure,
    "fleet": fleet.many_jobs,
}
STATE = [part for part in PARTS if part.startswith("state-")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    names = f"any of {', '.join(PARTS)}, or state for all state-*; by default all"
    parser.add_argument("parts", nargs="*", metavar="PART", help=names)
    parser.add_argument("--runs", type=int, default=3, help="how many samples make a median")
    sized = "lake, one-more-row, state-*, restart-large and crowd"
    parser.add_argument("--scale", type=float, default=1, help=f"multiplies the sizes in {sized}")
    parser.add_argument("--seconds", type=int, default=60, help="how long a rate of updates is measured in state-*")
    parser.add_argument("--plot", type=Path, help="draw the ratios in this file")
    arguments = parser.parse_args()
    parts = [part for name in arguments.parts or PARTS for part in (STATE if name == "state" else [name])]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}")
    if not 0.001 <= arguments.scale <= 10:
        parser.error("--scale must be between 0.001 and 10")
    if set(parts) & set(STATE):
        cgroup.parent()
    # The stand-in holds a connection for each worker.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    figures = Figures(arguments.runs, arguments.scale, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL and the pods run as other users.
        Path(folder).chmod(0o755)
        for part in parts:
            PARTS[part](figures, Path(folder))
    if arguments.plot and figures.ratios:
        figures.plot(arguments.plot)


if __name__ == "__main__":
    main()
