"""Imitate how each source publishes its data, on a test server, with made-up records."""

import gzip
import hashlib
import io
import json
import zipfile
from urllib.parse import parse_qsl, quote, unquote, urlencode

from tests.oag.fetch.server import Reply

PATHS = {
    "dblp": "/xml", "ror": "/api/records", "openalex": "/data/jsonl", "openalex_api": "/v", "pubmed": "/pubmed",
    "arxiv": "/oai",
}  # fmt: skip
DBLP_DUMP = "/xml/dblp.xml.gz"
ROR_IDS = ("05dxps055", "042nb2s44", "00f54p054")


def address_flags(site):
    """Return the settings that point every source at the test server."""
    return [f"--set=fetch.{source}_url={site.url}{path}" for source, path in PATHS.items()]


def packed(text):
    return gzip.compress(text.encode(), mtime=0)


def md5(content):
    return hashlib.md5(content).hexdigest()


def title(number):
    """Return a title that shares little with that of any other number."""
    letters = hashlib.sha256(str(number).encode()).hexdigest().translate(str.maketrans("0123456789", "ghiklmnopu"))
    return f"On {letters[:8]} and {letters[8:16]} in {letters[16:24]}"


def person(number):
    return ("Ada", "Bram", "Chiara", "Dmitri", "Efua")[number % 5], ("Tamm", "Okafor", "Lindqvist")[number % 3]


def publish_dblp(site, numbers):
    records = (
        f'<article key="journals/kelp/P{n}" mdate="2026-01-01"><author>{" ".join(person(n))}</author>'
        f"<title>{title(n)}.</title><year>2020</year><journal>Kelp Letters</journal></article>\n"
        for n in numbers
    )
    site.files[DBLP_DUMP] = dump = packed(f'<?xml version="1.0"?>\n<dblp>\n{"".join(records)}</dblp>\n')
    site.files[f"{DBLP_DUMP}.md5"] = f"{md5(dump)}  dblp.xml.gz\n".encode()


def publish_ror(site, count, name=None):
    """Publish a release with `count` organisations, as the record with that number."""
    organizations = [
        {
            "id": f"https://ror.org/{ror}",
            "names": [{"value": f"Kelp University {letter}", "types": ["ror_display"]}],
            "types": ["education"],
            "relationships": [],
            "locations": [{"geonames_details": {"name": "Tartu", "country_code": "EE"}}],
        }
        for ror, letter in zip(ROR_IDS[:count], ("North", "South", "West"), strict=False)
    ]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"v2.{count}-ror-data.json"), json.dumps(organizations, indent=1))
    content, name = buffer.getvalue(), name or f"v2.{count}-2026-11-01-ror-data.zip"
    record = {"id": count, "files": [{"key": name, "size": len(content), "checksum": f"md5:{md5(content)}"}]}
    site.handlers["/api/records/6347574"] = lambda _: Reply(status=302, headers={"Location": f"/api/records/{count}"})
    site.files[f"/api/records/{count}"] = json.dumps(record).encode()
    site.files[f"/api/records/{count}/files/{name}/content"] = content


def pubmed_file(numbers, deleted=()):
    articles = "".join(
        f'<PubmedArticle><MedlineCitation><PMID Version="1">{n}</PMID><Article><Journal><JournalIssue><PubDate>'
        f"<Year>2020</Year></PubDate></JournalIssue><Title>Kelp Letters</Title></Journal><ArticleTitle>{title(n)}"
        f"</ArticleTitle><AuthorList><Author><LastName>{person(n)[1]}</LastName><ForeName>{person(n)[0]}</ForeName>"
        "</Author></AuthorList></Article></MedlineCitation></PubmedArticle>\n"
        for n in numbers
    )
    deletions = "".join(f'<DeleteCitation><PMID Version="1">{n}</PMID></DeleteCitation>\n' for n in deleted)
    return packed(f"<PubmedArticleSet>\n{articles}{deletions}</PubmedArticleSet>\n")


def publish_pubmed(site, folder, files):
    """Replace the content of `baseline` or `updatefiles`. The keys of `files` are like `26n0001`."""
    prefix = f"/pubmed/{folder}/"
    site.files = {path: content for path, content in site.files.items() if not path.startswith(prefix)}
    names = ["../", "README.txt"]
    for number, content in files.items():
        name = f"pubmed{number}.xml.gz"
        site.files |= {prefix + name: content, f"{prefix}{name}.md5": f"MD5({name})= {md5(content)}\n".encode()}
        names += [name, f"{name}.md5", f"pubmed{number}_stats.html"]
    links = "".join(f'<a href="{name}">{name}</a> 2026-01-29 14:48 19M\n' for name in names)
    site.files[prefix] = f"<html><body><pre>{links}</pre></body></html>".encode()


def work(number, authors=1):
    names = (" ".join(person(number + position)) for position in range(authors))
    return {
        "id": f"https://openalex.org/W{5_000_000_000 + number}",
        "title": title(number),
        "publication_year": 2020,
        "type": "article",
        "updated_date": "2026-06-01T00:00:00",
        "authorships": [{"raw_author_name": name, "author": {"display_name": name}} for name in names],
        "primary_location": {"source": {"id": "https://openalex.org/S1", "display_name": "Kelp Letters"}},
        "open_access": {"is_oa": True},
        "funders": [{"id": "https://openalex.org/F1", "display_name": "Kelp Trust"}],
    }


def publish_openalex(site, parts, id_lists=None):
    """Replace the snapshot. `parts` has the records of each data file, and `id_lists` the text of each CSV file."""
    site.files = {path: content for path, content in site.files.items() if not path.startswith("/data/")}
    entities = {}
    for name, records in parts.items():
        site.files[f"/data/jsonl/{name}"] = content = packed("".join(f"{json.dumps(record)}\n" for record in records))
        meta = {"content_length": len(content), "record_count": len(records)}
        entities.setdefault(name.split("/")[0], []).append({"url": f"s3://openalex/data/jsonl/{name}", "meta": meta})
    site.files |= {f"/data/jsonl/{name}": packed(text) for name, text in (id_lists or {}).items()}
    manifest = {"format": "jsonl", "entities": [{"entity": name, "files": files} for name, files in entities.items()]}
    site.files["/data/jsonl/manifest.json"] = json.dumps(manifest).encode()


def publish_works_api(site, works):
    """Serve `works` by cursor, with at most 100 authors each, and each whole work at its own address."""

    def list_works(request):
        start, size = int(request.query["cursor"].replace("*", "0")), int(request.query["per_page"])
        page = [
            one | {"authorships": one["authorships"][:100], "is_authors_truncated": len(one["authorships"]) > 100}
            for one in works[start : start + size]
        ]
        return works_page(page, len(works), str(start + size) if page else None)

    site.handlers["/v/works"] = list_works
    site.files |= {f"/v/works/{one['id'].split('/')[-1]}": json.dumps(one).encode() for one in works}


def works_page(works, count, next_cursor):
    return Reply(json.dumps({"meta": {"count": count, "next_cursor": next_cursor}, "results": works}).encode())


def arxiv_record(number, day, is_deleted=False):
    header = f"<identifier>oai:arXiv.org:2001.{number:05}</identifier><datestamp>{day}</datestamp>"
    if is_deleted:
        return day, f'<record><header status="deleted">{header}</header></record>\n'
    return day, (
        f'<record><header>{header}</header><metadata><arXivRaw xmlns="http://arxiv.org/OAI/arXivRaw/">'
        f'<id>2001.{number:05}</id><version version="v1"><date>Mon, 6 Jan 2020 10:00:00 GMT</date></version>'
        f"<title>{title(number)}</title><authors>{' '.join(person(number))}</authors><categories>cs.DB</categories>"
        "</arXivRaw></metadata></record>\n"
    )


def oai_reply(content, day="2026-06-01"):
    date = f"<responseDate>{day}T08:00:00Z</responseDate><request>http://127.0.0.1/oai</request>"
    return Reply(f'<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">{date}\n{content}</OAI-PMH>\n'.encode())


def publish_arxiv(site, today, records, page_size=2):
    """Serve the `(day, text)` records in order of their days, as OAI-PMH does on the day `today`."""

    def list_records(request):
        token = request.query.get("resumptionToken")
        if request.query.keys() - {"verb", *(["resumptionToken"] if token else ["metadataPrefix", "from"])}:
            return oai_reply('<error code="badArgument">No</error>', today)
        query = dict(parse_qsl(unquote(token))) if token else request.query
        assert query["metadataPrefix"] == "arXivRaw"
        skip = int(query.get("skip", 0))
        if not (matches := [text for day, text in sorted(records) if day >= query.get("from", "")][skip:]):
            return oai_reply('<error code="noRecordsMatch">None</error>', today)
        token = quote(urlencode(query | {"skip": skip + page_size})) if len(matches) > page_size else ""
        page = f"{''.join(matches[:page_size])}<resumptionToken expirationDate='{today}'>{token}</resumptionToken>"
        return oai_reply(f"<ListRecords>{page}</ListRecords>", today)

    site.handlers["/oai"] = list_records
