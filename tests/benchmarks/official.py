"""Made-up files in the official layout of every task. In each, one of three topics decides the answers."""

import json
from random import Random

from tests.training.corpus import TOPICS

VENUES, WORDS = list(TOPICS), [words.split() for words in TOPICS.values()]
SURNAMES = [["Tamm", "Okafor"], ["Sato", "Reyes"], ["Novak", "Lindqvist"]]
NAMES = [f"{given} {surname}" for given in ("Ada", "Bruno", "Chidi", "Dara") for surname in ("Quill", "Vance", "Ibsen")]


def words(random, topic, count=5):
    """Return a text of random words on one topic."""
    return " ".join(random.choices(WORDS[topic], k=count))


def paper(random, topic, name="Ada Quill", **more):
    people = [{"name": name, "org": f"{WORDS[topic][0]} Institute"}]
    people.insert(random.randrange(2), {"name": f"Ann {random.choice(SURNAMES[topic])}", "org": ""})
    record = {"title": words(random, topic), "abstract": "", "keywords": [], "authors": people, "venue": VENUES[topic]}
    return record | {"year": random.randrange(2000, 2020)} | more


def lines(rows):
    """Return one line for each row. A row that is not a string is written as JSON."""
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def pairs(kind):
    """Return the maker of an alignment task's files, in which only equal names match."""

    def files(random):
        def pair(match):
            name = " ".join(random.sample(WORDS[0], 3))
            return {f"{kind}1": name, f"{kind}2": name if match else words(random, 1, 3), "label": int(match)}

        sizes = {"train": 60, "test": 15}
        return {
            f"{kind}_alignment_{split}_pairs.json": [pair(m) for m in [1] * n + [0] * n] for split, n in sizes.items()
        }

    return files


def ditto(random):
    def line(pair):
        return "\t".join(
            [*(f"COL title VAL {pair[side]} COL year VAL 1999" for side in ("a1", "a2")), f"{pair['label']}"]
        )

    return {f"{name.split('_')[2]}.txt": lines(map(line, group)) for name, group in pairs("a")(random).items()}


def authors(random):
    content, left, right = {}, {}, {}
    for split, count in (("train", 60), ("test", 20)):
        content[f"author_alignment_{split}_pairs.json"] = group = []
        for number in range(count):
            key, match, name = f"{split}{number}", number % 2, f"Ada {random.choice(WORDS[0] + WORDS[1]).title()}"
            left[key] = {"name": name, "pubs": [f"a-{key}"]}
            right[f"d{key}"] = {
                "name": name if match else f"Bo {random.choice(WORDS[1]).title()}",
                "pubs": [f"conf/{'xy'[match]}/{key}"],
            }
            group.append({"aminer": key, "dblp": f"d{key}", "label": match})
    same = {f"a-{key}": f"conf/y/{key}" for key in left}
    profiles = {"aminer_ego_author_attr_dict.json": left, "dblp_ego_author_attr_dict.json": right}
    return content | profiles | {"aminer_to_dblp_paper_map.json": same}


def names(random):
    people, papers = {}, {}
    for name in NAMES:
        people[key := name.lower().replace(" ", "_")] = {}
        for topic in range(3):
            ids = {f"p{random.getrandbits(32):x}": paper(random, topic, name) for _ in range(6)}
            people[key][f"{key}-{topic}"], papers = list(ids), papers | ids
    return {"train_author.json": people, "train_pub.json": papers}


def assignments(random):
    snd = names(random)
    people, papers = snd["train_author.json"], snd["train_pub.json"]
    profiles = {k: {"name": name, "pubs": ids[2:]} for name, group in people.items() for k, ids in group.items()}
    content = {"whole_author_profiles.json": profiles, "whole_author_profiles_pub.json": papers}

    def row_id(key):
        return f"{key}-{[entry['org'] != '' for entry in papers[key]['authors']].index(True)}"

    for i, split in enumerate(("valid", "test")):
        truth = {name: {key: [ids[i]] for key, ids in group.items()} for name, group in people.items()}
        content[f"cna_{split}_unass.json"] = [row_id(ids[i]) for group in people.values() for ids in group.values()]
        content[f"cna_{split}_ground_truth.json"] = truth
    return content


def profiles(random):
    snd, content = names(random), {}
    for name, group in snd["train_author.json"].items():
        for (key, ids), other in zip(group.items(), [*group.values()][1:], strict=False):
            content[key] = {"name": name.replace("_", " "), "normal_data": ids, "outliers": other[:1]}
    return {"train_author.json": content, "pid_to_info_all.json": snd["train_pub.json"]}


def biographies(random):
    def biography(key):
        before, interest = words(random, 0, random.randint(1, 4)).split(), words(random, 1, 2).split()
        text = [*before, ".", random.choice(["He", "She"]), "says", "interests", "include", *interest, "."]
        spans = [(len(before) + 1, len(before) + 2, "gender"), (len(text) - 3, len(text) - 1, "research_interests")]
        return {"doc_id": key, "text": text, "entity": [[a, b, text[a:b], kind] for a, b, kind in spans]}

    return {f"{split}.json": lines(biography(f"{split}{n}") for n in range(20)) for split in ("train", "dev", "test")}


def searches(random):
    def scholar(number):
        title = random.choice(["Professor", "Lecturer"])
        gender, pronoun = random.choice([("male", "his"), ("female", "her")])
        urls = [home := f"https://example.edu/~q{number}", *(f"https://example.com/news/{number}{n}" for n in "abc")]
        results = [
            {"url": url, "title": "Ada Quill", "snippet": f"{title} and {pronoun} work"}
            for url in random.sample(urls, 4)
        ]
        return {
            "name": "Ada Quill",
            "org": "North",
            "results": results,
            "homepage": [home],
            "title": title,
            "gender": gender,
        }

    return {name: lines(map(scholar, range(30))) for name in ("train.json", "ground_truth.json")}


def tagged(key, title, byline, year, venue, references=()):
    """Return a paper in AMiner's tagged text format."""
    tags = [f"#index{key}", f"#*{title}", f"#@{', '.join(byline)}", f"#t{year}", f"#c{venue}"]
    return lines([*tags, *(f"#%{entry}" for entry in references), ""])


def interests(random):
    scholars = [(f"Scholar {chr(65 + n % 26)}{chr(97 + n // 26)}", n % 3) for n in range(45)]
    papers = (
        tagged(2 * i + n, words(random, t), [name], 2010, VENUES[t])
        for i, (name, t) in enumerate(scholars)
        for n in (0, 1)
    )
    truth = ("\t".join([name, *WORDS[topic][:3]]) for name, topic in scholars[36:])
    return {
        "papers.txt": "".join(papers),
        "training.txt": "".join(f"{name}\n{', '.join(WORDS[topic][:3]).title()}\n\n" for name, topic in scholars[:36]),
        "scholar_final.txt": lines(["<task2>", "authorname\tinterest1\tinterest2\tinterest3", *truth, "</task2>"]),
    }


def topics(random):
    return {
        "docs.txt": lines(f"{n} {words(random, n % 3)}" for n in range(150)),
        "labels.txt": lines(f"{n} {n % 3}" for n in range(150)),
        "adjedges.txt": lines(f"{n} {n + 3} " for n in range(150)),
    }


def taxonomy(random):
    """Return thirty branches, in which a child's name repeats its parent's."""
    terms, edges = {"0": "science"}, []
    for branch, word in enumerate((word for group in WORDS for word in group), 1):
        terms[f"{branch}"] = word
        edges.append(("0", f"{branch}"))
        for leaf in range(6):
            terms[key := f"{branch}.{leaf}"] = f"{word} {word} {random.choice('aeiou')}"
            edges.append((f"{branch}", key))
    return {"made.terms": lines(map("\t".join, terms.items())), "made.taxo": lines(map("\t".join, edges))}


def clicks(random):
    """Return six groups of users, each with twenty items of its own. Users and items also have texts."""
    splits = {"train.txt": slice(0, 10), "valid.txt": slice(10, 12), "test.txt": slice(12, 14)}
    seen = {f"u{n}": [f"i{20 * (n % 6) + i}" for i in random.sample(range(20), 14)] for n in range(60)}

    def text(group):
        return {"title": " ".join(random.choices(WORDS[group % 3][group // 3 :: 2], k=5))}

    papers = {f"i{n}": text(n // 20) for n in range(120)} | {f"u{n}": text(n % 6) for n in range(60)}
    content = {name: lines(" ".join([user, *ids[part]]) for user, ids in seen.items()) for name, part in splits.items()}
    return content | {"papers.json": papers}


def ratings(random):
    def papers(prefix):
        return {f"{prefix}{n}": {"content": {"title": words(random, n % 3), "abstract": ""}} for n in range(9)}

    header = ["ParticipantID", *(f"{kind}{n}" for kind in ("Paper", "Expertise") for n in range(1, 11))]
    rows = ([f"r{n}", *(f"s{p}" for p in range(9)), "", *("15"[p % 3 == n] for p in range(9)), ""] for n in range(3))
    return {
        "evaluations.csv": lines(map("\t".join, [header, *rows])),
        "submissions.json": papers("s"),
        "profile_papers.json": papers("p"),
        "reviewer_profiles.json": {"d_20_1": {f"r{n}": [f"p{n}", f"p{n + 3}", f"p{n + 6}"] for n in range(3)}},
    }


def _titles(random):
    every = [word for group in WORDS for word in group]
    return [" ".join(random.sample(every, 5)) for _ in range(120)]


def questions(random):
    titles = _titles(random)
    asked = [f"{' '.join(title.split()[1:])} ?\t{[title.upper()]!r}" for title in titles]
    return {
        "soil-papers-10k.tsv": lines(["id\ttext\ttitle", *(f"{n}\t\t{title}" for n, title in enumerate(titles))]),
        **{f"soil-questions{end}.tsv": lines(asked[i:60:3]) for i, end in enumerate(("", "-train", "-valid"))},
    }


def aqa(random):
    titles = _titles(random)
    asked = [{"question": title[:-3], "body": "<p>a &amp; b</p>", "pids": [f"p{n}"]} for n, title in enumerate(titles)]
    return {
        "pid_to_title_abs_new.json": {f"p{n}": {"title": title, "abstract": None} for n, title in enumerate(titles)},
        "qa_train.txt": lines(asked[:50]),
        "qa_valid_wo_ans.txt": lines({"question": entry["question"], "body": ""} for entry in asked[50:55]),
    }


def tei(title, references, source):
    """Return a TEI document that cites each reference, and says "inspired by" of the one at index `source`."""
    mention = '<p>{} <ref type="bibr" target="#b{}">[1]</ref> here.</p>'
    entry = '<biblStruct xml:id="b{}"><analytic><title level="a">{}</title></analytic></biblStruct>'
    body = "".join(
        mention.format("inspired by laser" if i == source else "see soil", i) for i in range(len(references))
    )
    return (
        f'<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc><titleStmt><title>{title}</title></titleStmt>'
        f"</fileDesc></teiHeader><text><body><div>{body}</div></body><back><div><listBibl>"
        f"{''.join(entry.format(*pair) for pair in enumerate(references))}</listBibl></div></back></text></TEI>"
    )


def sources(random):
    content, listed = {}, []
    for number in range(40):
        references, source = [f"{random.getrandbits(64):x}" for _ in range(5)], random.randrange(5)
        references[source], title = f"The origin of {WORDS[number % 3][0]}", words(random, number % 3)
        content[f"paper-xml/s{number}.xml"] = tei(title, references, source)
        listed.append(
            {"_id": f"s{number}", "title": title, "refs_trace": [{"title": references[source].upper() + "."}]}
        )
    return content | {"paper_source_trace_train_ans.json": listed}


def awards(random):
    """A winner is cited in its first ten years, and a loser only later."""
    groups, papers = {}, []
    for group in range(25):
        keys, year = [100 * group + n for n in range(6)], 1990 + group % 5
        winner, loser = random.sample(keys, 2)
        groups[f"{group}_{year}"] = {key: int(key == winner) for key in keys}
        papers += [
            {"id": key, "title": words(random, 0), "year": year, "n_citation": 9 * (key == winner)} for key in keys
        ]
        cited = [(winner, 2), (winner, 9), (loser, 10), (loser, 11), (loser, 12)]
        papers += [
            {"id": keys[0] + 50 + n, "year": year + age, "references": [key]} for n, (key, age) in enumerate(cited)
        ]
    return {"venue_year_to_candidates_train.json": groups, "dpv12_last.json": papers}


def careers(random):
    people = [(n, f"Author {chr(65 + n % 26)}{chr(97 + n // 26)}", random.randrange(12)) for n in range(80)]
    papers = [tagged(n, "Work", [name], 2005, "J") for n, name, _ in people]
    papers += [tagged(f"c{k}", "Later", ["Nobody"], 2010, "J", [n for n, _, c in people if c > k]) for k in range(12)]
    return {
        "paper.txt": "".join(papers),
        "citation_train.txt": lines(f"{n}\t{name}\t{3 * cited}" for n, name, cited in people[:60]),
        "citation_test.txt": lines(f"{n}\t{name}" for n, name, _ in people[60:]),
        "citation_result.txt": lines(f"{n}\t{3 * cited}" for n, _, cited in people[60:]),
    }


LAYOUTS = {
    "venue-alignment": pairs("venue"), "affiliation-alignment": pairs("aff"), "author-alignment": authors,
    "paper-alignment": ditto, "snd": names, "rnd": assignments, "ind": profiles, "profiling": biographies,
    "search-profiling": searches, "interests": interests, "paper-topics": topics, "taxonomy": taxonomy,
    "taxonomy-positions": taxonomy, "paper-rec": clicks, "reviewer-rec": clicks, "reviewer-expertise": ratings,
    "qa": questions, "aqa": aqa, "source-tracing": sources, "paper-influence": awards, "author-influence": careers,
}  # fmt: skip
"""For each task, the function that takes a `Random` and returns the content of each file by its name."""


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return folder


def official_files(task):
    return LAYOUTS[task](Random(0))
