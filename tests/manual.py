"""Extract the commands and code blocks from the manual, so that tests can run them."""

import re
import shlex

from tools.references import DOCS

README = DOCS.parent / "README.md"


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.DOTALL)


def commands(page, values):
    """Return the arguments of each `oag` command on a page, with its placeholders replaced by `values`."""
    lines = re.findall(r"^    (?:\.venv/bin/)?oag (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [[str(values.get(word, word)) for word in shlex.split(line, comments=True)] for line in lines]
