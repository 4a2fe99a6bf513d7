"""Add the skew of real dumps, such as very common names and titles, to synthetic dumps."""

from itertools import chain

from tests.dumps import write_aminer


def surname(number):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in f"{number:04d}").title()


def crowded_paper(number):
    """Return one of 100,000 papers by 2,000 different people named Wei Wang. 65,000 of them share one title."""
    authors = [{"name": "Wei Wang"}, {"name": f"Ada {surname(number % 2_000)}"}]
    title = "Editorial" if number < 65_000 else f"Study {number}"
    return {"id": number, "title": title, "year": 2000, "authors": authors}


def write_skew(dumps, folder):
    """Write the Wei Wang papers, ten papers with 5,000 authors each, and a paper that every other MAG paper cites."""
    byline = [{"name": f"Kai {surname(number)}"} for number in range(5_000)]
    large = ({"id": f"large{n}", "title": f"Collisions at {n + 1} TeV", "authors": byline} for n in range(10))
    write_aminer(folder / "aminer" / "skew.txt", chain(map(crowded_paper, range(100_000)), large))
    (papers,) = dumps.glob("mag/*/Papers.txt")
    (folder / "mag").mkdir(exist_ok=True)
    with papers.open("rb") as lines, (folder / "mag" / "PaperReferences.txt.1").open("wb") as references:
        cited = next(lines).partition(b"\t")[0]
        references.writelines(line.partition(b"\t")[0] + b"\t" + cited + b"\n" for line in lines)
