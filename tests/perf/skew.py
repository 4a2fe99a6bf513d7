"""The hot spots of real dumps, to add to synthetic ones."""

import shutil
from itertools import chain

from tests.dumps import write_aminer


def surname(number):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in f"{number:04d}").title()


def crowded_paper(number):
    """Of 100,000, all are signed by a Wei Wang, who is 2,000 people, and 65,000 have one title."""
    authors = [{"name": "Wei Wang"}, {"name": f"Ada {surname(number % 2_000)}"}]
    title = "Editorial" if number < 65_000 else f"Study {number}"
    return {"id": number, "title": title, "year": 2000, "authors": authors}


def add_skew(dumps, folder):
    """A copy of the dumps with those, ten papers of 5,000 authors, and a paper that all of MAG's others cite."""
    shutil.copytree(dumps, folder)
    byline = [{"name": f"Kai {surname(number)}"} for number in range(5_000)]
    large = ({"id": f"large{n}", "title": f"Collisions at {n + 1} TeV", "authors": byline} for n in range(10))
    write_aminer(folder / "aminer" / "skew.txt", chain(map(crowded_paper, range(100_000)), large))
    (papers,) = folder.glob("mag/*/Papers.txt")
    with papers.open("rb") as lines, papers.with_name("PaperReferences.txt.1").open("wb") as references:
        cited = next(lines).partition(b"\t")[0]
        references.writelines(line.partition(b"\t")[0] + b"\t" + cited + b"\n" for line in lines)
