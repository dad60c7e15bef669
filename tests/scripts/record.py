"""Runs each script here on Flink, and writes what it put into files or printed to flink.json."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]


def statements(script: str) -> list[str]:
    """Each on one line. A statement set is one."""
    text = " ".join(line.strip() for line in script.splitlines() if not line.startswith("--"))
    return [found.strip().removesuffix(";") for found in re.findall(r" *EXECUTE STATEMENT SET .*? END;|[^;]+;", text)]


def output(script: Path) -> dict[str, list[str]]:
    """The sorted lines of each folder, and those that were printed."""
    home = Path(os.environ["FLINK_HOME"])
    with tempfile.TemporaryDirectory() as work:
        shutil.copytree(HERE / "in", Path(work, "in"))
        command = [*JAVA, "-cp", f"{home}/lib/*", str(HERE.parent / "queries/Statements.java")]
        # Flink finds no partitions below a relative path.
        text = "\n".join(statements(script.read_text())).replace("'path' = '", f"'path' = '{work}/")
        flink = subprocess.run(command, input=text, cwd=work, capture_output=True, text=True, check=True)
        if errors := [answer for answer in flink.stdout.splitlines() if answer.startswith("error")]:
            raise SystemExit(f"{script.name}: {errors}")
        lines = {"printed": re.findall(r"^\w+> .*", flink.stderr, re.MULTILINE)}
        for file in Path(work, "out").rglob("part-*"):
            lines.setdefault(str(file.parent.relative_to(work)), []).extend(file.read_text().splitlines())
        return {place: sorted(found) for place, found in sorted(lines.items())}


recorded = {script.name: output(script) for script in sorted(HERE.glob("*.sql"))}
(HERE / "flink.json").write_text(json.dumps(recorded, indent=1, ensure_ascii=False) + "\n")
