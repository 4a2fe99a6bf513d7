"""What the manual tells users to type."""

import re
import shlex

from tools.references import DOCS

README = DOCS.parent / "README.md"


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.DOTALL)


def commands(page, places):
    """The arguments of each `oag` command, with `places` for its placeholders."""
    lines = re.findall(r"^    (?:\.venv/bin/)?oag (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [[str(places.get(word, word)) for word in shlex.split(line, comments=True)] for line in lines]
