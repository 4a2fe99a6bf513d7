"""The hot spots of real dumps, to add to synthetic ones."""

from itertools import chain

from tests.dumps import write_aminer


def surname(number):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in f"{number:04d}").title()


def crowded_paper(number):
    """Of 100,000, all are signed by a Wei Wang, who is 2,000 people, and 65,000 have one title."""
    authors = [{"name": "Wei Wang"}, {"name": f"Ada {surname(number % 2_000)}"}]
    title = "Editorial" if number < 65_000 else f"Study {number}"
    return {"id": number, "title": title, "year": 2000, "authors": authors}


def write_skew(dumps, folder):
    """Files to read beside the dumps: those, ten papers of 5,000 authors, and a paper that all of MAG's others cite."""
    byline = [{"name": f"Kai {surname(number)}"} for number in range(5_000)]
    large = ({"id": f"large{n}", "title": f"Collisions at {n + 1} TeV", "authors": byline} for n in range(10))
    write_aminer(folder / "aminer" / "skew.txt", chain(map(crowded_paper, range(100_000)), large))
    (papers,) = dumps.glob("mag/*/Papers.txt")
    (folder / "mag").mkdir(exist_ok=True)
    with papers.open("rb") as lines, (folder / "mag" / "PaperReferences.txt.1").open("wb") as references:
        cited = next(lines).partition(b"\t")[0]
        references.writelines(line.partition(b"\t")[0] + b"\t" + cited + b"\n" for line in lines)
