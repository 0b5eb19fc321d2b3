"""Fills the tables of docs/reference/benchmarks.md and draws docs/charts/, from benches/results/.

Usage: python3 scripts/report [--check]
  --check  change nothing, and fail if any of those files is out of date
"""

import re
import sys

from charts import CHARTS, svg
from results import ROOT
from tables import TABLES, markdown

# A table follows a comment with its name.
MARKED_TABLE = re.compile(r"(<!-- ([\w-]+) -->\n)(\|.*\n)*")

page = ROOT / "docs/reference/benchmarks.md"
files = {
    ROOT / f"docs/charts/{name}.svg": svg(chart()) for name, chart in CHARTS.items()
}
files[page] = MARKED_TABLE.sub(
    lambda match: f"{match[1]}{markdown(TABLES[match[2]]())}\n", page.read_text()
)
for path, text in files.items():
    if sys.argv[1:] != ["--check"]:
        path.write_text(text)
    elif path.read_text() != text:
        sys.exit(f"{path} is out of date: run python3 scripts/report")
