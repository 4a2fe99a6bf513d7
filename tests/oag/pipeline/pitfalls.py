"""Literal rows for the known ways in which linking goes wrong. Each case has words and people of its own."""

from itertools import product

from tests.dumps import dblp_record, write_aminer, write_dblp, write_mag

SYLLABLES = [consonant + vowel for consonant in "bdkmt" for vowel in "aeiu"]
CONSORTIUM = [f"Kai {a}{b}{c}ov".title() for a, b, c in product(SYLLABLES, repeat=3)][:5_000]
ORCIDS = ("0000-0000-0000-0001", "0000-0000-0000-0002")
CORRECTIONS = """action,kind,left,right
same,author,dblp:orcid1#1,dblp:orcid2#1
different,paper,mag:31,aminer:cited
same,paper,aminer:mergeA,aminer:mergeB
remove,paper,aminer:secret,
same,venue,text:Annals of Moss,text:Bryologia
different,affiliation,"text:Univ. of Tartu",text:University of Tartu
same,author,aminer:wed#2,dblp:wed#2
different,paper,aminer:early,dblp:late
"""


def paper(key, title, authors="", year=2010, venue=None, **more):
    people = [{"name": name} for name in authors.split(", ") if name] if isinstance(authors, str) else authors
    return {"id": key, "title": title, "authors": people, "year": year, "venue": venue, **more}


def author_at(name, organisation):
    return [{"name": name, "org": organisation}]


def aminer_papers(month):
    parts, turbines = "Sandpile dynamics on trees", "Icing of wind turbine blades at sea"
    coauthors = "Ida Rask, Per Holm"
    return [
        *(paper(f"editorial{n}", "Editorial", "Edda Torn", venue="Annals of Lichen") for n in range(50)),
        paper("part1", f"{parts}. Part I", coauthors, venue="Sand"),
        paper("part2", f"{parts}. Part II", coauthors, venue="Sand"),
        paper("part3", f"{parts} with sinks I", coauthors, venue="Sand", doi="10.1000/p1"),
        paper("part4", f"{parts} with sinks II", coauthors, venue="Sand", doi="10.1000/p2"),
        paper("mice", "Long term effects of dietary salt on bone density in mice", coauthors, venue="Bone"),
        paper("journalA", "A consensus statement on tick fever", "Una Berg, Ove Lund", venue="Ticks", doi="10.1000/a1"),
        paper("preface", "Preface", "Rolf Dahl", doi="10.4324/9781315630045"),
        paper("chapter", "Harbour towns and their trade", "Rolf Dahl", doi="10.4324/9781315630045"),
        paper("cutdoi", "A package for tide tables", "Siv Moe", doi="10.21105/joss"),
        paper("wrongdoi", "Fungal spores in attic dust", "Tor Aas", doi="10.1000/w1"),
        paper("spelt", "Kelp forests", doi="https://doi.org/10.1000/KELP{\\_}1"),
        paper("corrected", "Thermal drift in quartz clocks", "Liv Eng, Jon Vik", venue="Clocks"),
        paper("erratum", "Erratum: Thermal drift in quartz clocks", "Liv Eng, Jon Vik", 2011, "Clocks"),
        paper("chinese1", "基于深度学习的图像分割", "王伟"),
        paper("chinese2", "激光雷达点云数据处理", "王伟"),
        paper("11288", "Nesting habits of puffins", "Eli Foss"),
        paper("wang1", "Zeolite catalysts for cracking", "Wei Wang"),
        paper("wang2", "Pulsar timing residuals", "Wei Wang"),
        paper("consortium", "Observation of a new boson in collisions", ", ".join(CONSORTIUM[:100])),
        paper("brief", "Consensus among sleepy processes", "Gro Nes, Alf Rud"),
        paper("cited", turbines, "Mia Sand, Odd Lien"),
        paper("citing", "Offshore maintenance", references=["cited", "mergeA", "mergeB", "mergeC", "secret"]),
        paper("mergeA", "Glacier retreat", references=["mergeB"]),
        paper("mergeB", "Rückzug der Gletscher"),
        paper("mergeC", "Recul des glaciers"),
        paper("secret", "A paper to take down", "Hedda Skjult"),
        paper("meeting", "Drawing planar maps", venue="Proceedings of the 12th Conference on Map Drawing"),
        paper("meeting2", "Drawing toroidal maps", venue="2011 Conference on Map Drawing (CMD)"),
        paper("workshop", "Drawing maps by hand", venue="Conference on Map Drawing Workshops"),
        paper("full", "Alpine mosses", venue="Journal of Botanical Chemistry"),
        paper("short", "Arctic mosses", venue="J. Bot. Chem."),
        paper("moss1", "Peat", venue="Annals of Moss"),
        paper("moss2", "Bogs", venue="Bryologia"),
        paper("davis", "Walnuts", author_at("Bea Nord", "Dept. of Botany, University of California, Davis, CA, USA")),
        paper("davis2", "Almonds", author_at("Cai Vest", "UC Davis")),
        paper("irvine", "Lemons", author_at("Dag Syd", "Dept. of Botany, University of California, Irvine, CA, USA")),
        paper("tartu", "Birches", author_at("Eva Kask", "Institute of Physics, University of Tartu, Estonia")),
        paper("tartu2", "Pines", author_at("Ott Saar", "Univ. of Tartu")),
        paper("added1", "Safe pruning of orchard trees with ladders", "Aino Vaher, Uku Mets", 2012),
        paper("added2", "Soft safe pruning of orchard trees with ladders", "Aino Vaher, Uku Mets", 2012),
        paper("slip1", "Moth traps", "Helga Ramstedt, Bror Ekwall"),
        paper("slip2", "Moth lamps", "Helga Ramstedt, Bror Ekwall"),
        paper("slip3", "Moth traps with lamps", "Helga Ramsted, Bror Ekwall", 2011),
        paper("slip4", "Lamps for moth traps at night", "Ramstedt Helga, Bror Ekwall", 2012),
        paper("wed", "Dyeing wool with lichens", "Kaja Ilves, T. Mand", venue="Dyes"),
        paper("early", "Counting knots in fishing nets", "Urmas Part, Lea Org", 2009, "CoRR"),
        paper("paired", "Jääteed kevadel", "Enn Laur"),
        paper("markup", "<script>alert(1)</script> =1+1"),
        *([paper("vanishing", "Here for one month", "Nils Borte")] if month == 1 else []),
    ]


def dblp_records():
    versions = {"title": "Sorting networks of minimal depth.", "authors": ["Ivo Sepp", "Mari Oja"]}
    return [
        dblp_record("rats", authors=["Ida Rask", "Per Holm"], year=2010, journal="Bone",
                    title="Long term effects of dietary salt on bone density in rats."),
        dblp_record("journalB", authors=["Una Berg", "Ove Lund"], title="A consensus statement on tick fever.",
                    year=2010, journal="Fever", ee="https://doi.org/10.1000/b1"),
        dblp_record("journals/corr/v", journal="CoRR", year=2019, **versions),
        dblp_record("conf/sort/v", "inproceedings", booktitle="SORT", year=2020, **versions),
        dblp_record("journals/alg/v", journal="Algorithms", year=2022, **versions),
        dblp_record("orcid1", authors=[("Anu Lepik", ORCIDS[0]), "Rein Kivi"], title="Bees in winter.", year=2010),
        dblp_record("orcid2", authors=[("Anu Lepik", ORCIDS[1]), "Rein Kivi"], title="Bees in summer.", year=2011),
        dblp_record("guo1", authors=["Wenbo Guo 0001", "Piet Maas"], title="Fuzzing parsers.", year=2010),
        dblp_record("guo2", authors=["Wenbo Guo 0002", "Piet Maas"], title="Fuzzing kernels.", year=2010),
        dblp_record("guo3", authors=["Wenbo Guo 0001"], title="Pottery glazes.", year=1990),
        dblp_record("homepages/1", "www", ["Signe Rebane", "Signe Karu"]),
        dblp_record("alias1", authors=["Signe Rebane"], title="Loom patterns.", year=2001),
        dblp_record("alias2", authors=["Signe Karu"], title="Radio static.", year=2015),
        *(dblp_record(f"conf/knit/{n}", "inproceedings", title=f"Stitch {n}.", booktitle=name, year=year)
          for n, (name, year) in enumerate([("KNIT", 2010), ("KNIT", 2010), ("WOOL", 2010), ("NeuKnit", 2020)])),
        dblp_record("wed", authors=["Kaja Ilves", "Riina Soosaar"], title="Dyeing wool with lichens.", year=2010),
        dblp_record("late", authors=["Urmas Part", "Lea Org"], title="Counting knots in fishing nets.", year=2010,
                    journal="Nets"),
        dblp_record("brief", authors=["Gro Nes", "Alf Rud"], year=2010,
                    title="Brief Announcement: Consensus among sleepy processes."),
    ]  # fmt: skip


def write_month(folder, month):
    rows = [
        (17, "A consensus statement on tick fever", "", ["Una Berg", "Ove Lund"]),
        (19, "Simulating crowds in Python", "10.21105/JOSS", ["Siv Moe"]),
        (190, "Bridge cables under fatigue", "10.1000/W1", ["Ulf Rye"]),
        (20, "Kelp Forests", "10.1000/kelp_1", []),
        (11288, "Lattice models of rubber", "", ["Eli Foss"]),
        (27, "Observation of a new boson in collisions", "", CONSORTIUM),
        (31, "Icing of wind turbine blades at sea", "", ["Odd Lien", "M. Sand"]),
        (32, "Cold climate engineering", "", []),
        (33, "Ice roads in spring", "", ["Enn Laur"]),
    ]
    write_mag(
        folder / "mag",
        Papers=[{"PaperId": key, "OriginalTitle": title, "Doi": doi, "Year": 2010} for key, title, doi, _ in rows],
        PaperAuthorAffiliations=[
            {"PaperId": key, "AuthorSequenceNumber": position, "OriginalAuthor": name}
            for key, *_, names in rows
            for position, name in enumerate(names, 1)
        ],
        PaperReferences="32\t31\n",
    )
    write_aminer(folder / "mag" / "paper_linking_pairs.txt", [{"mid": 33, "aid": "paired"}])
    write_dblp(folder / "dblp" / "dblp.xml", dblp_records())
    write_aminer(folder / "aminer" / "a.txt", aminer_papers(month))
