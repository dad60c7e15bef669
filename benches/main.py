"""Runs the benchmarks; `benches/run` sets up what they need. A wrong answer ends it with exit code 1."""

import argparse
import resource
import tempfile
from pathlib import Path

import crowd
import fleet
import postgres
import recovery
import state
import throughput
from figures import Figures

PARTS = {
    "throughput": throughput.against_flink,
    "postgres": postgres.against_copy,
    "growth": throughput.growth,
    "state": state.large_state,
    "recovery": recovery.against_flink,
    "crowd": crowd.mass_failure,
    "fleet": fleet.many_jobs,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--runs", type=int, default=3, help="how many samples make a median")
    parser.add_argument("--plot", type=Path, help="draw the ratios in this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}")
    # The stand-in holds a connection for each worker.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    figures = Figures(arguments.runs)
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL and the pods run as other users.
        Path(folder).chmod(0o755)
        for part in arguments.parts or PARTS:
            PARTS[part](figures, Path(folder))
    if arguments.plot and figures.ratios:
        figures.plot(arguments.plot)


if __name__ == "__main__":
    main()
