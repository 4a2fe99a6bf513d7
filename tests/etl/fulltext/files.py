"""Build small full texts in JATS, TEI and PDF."""

JATS = """<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE article PUBLIC "-//NLM//DTD JATS" "journalpublishing.dtd">
<article xmlns:mml="urn:mathml"><front><article-meta>
<article-id pub-id-type="pmid">17</article-id><article-id pub-id-type="doi">{doi}</article-id>
<title-group><article-title>{title}</article-title></title-group>
<contrib-group>
<contrib contrib-type="author"><name><surname>Müller</surname><given-names>Ada</given-names></name></contrib>
<contrib contrib-type="editor"><name><surname>Tamm</surname></name></contrib></contrib-group>
<abstract abstract-type="summary"><p>For lay readers.</p></abstract>
<abstract><sec><title>Aim</title><p>We grow <italic>E. coli</italic> in CO<sub>2</sub>.</p></sec></abstract>
</article-meta></front>
<body><sec><title>Methods</title>
<p>Cells divide [<xref ref-type="bibr">1</xref>,<xref ref-type="bibr">2</xref>] at a rate &alpha;<inline-formula>
<mml:math><mml:mi>x</mml:mi></mml:math></inline-formula>. Ask ada@example.org for them.</p>
<table-wrap><caption><p>A table.</p></caption></table-wrap></sec></body>
<back><ref-list><ref><p>A reference.</p></ref></ref-list></back></article>"""
TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
<titleStmt><title>{title}</title></titleStmt><sourceDesc><biblStruct><analytic>
<author><persName><forename>Wei</forename><surname>Wang</surname></persName></author></analytic></biblStruct>
</sourceDesc></fileDesc><profileDesc><abstract><div><p><s>Lasers shine.</s><s>We measure them.</s></p></div></abstract>
</profileDesc></teiHeader><text><body><div><head>Introduction</head>
<p>As <ref type="bibr">Tamm et al. (2001)</ref> show, beams<ref type="bibr">12</ref> bend.</p>
<figure><figDesc>A beam.</figDesc></figure></div></body><back><p>Thanks.</p></back></text></TEI>"""


def jats(title="Growth in gas", doi="10.1000/Gas", encoding="UTF-8"):
    return JATS.format(title=title, doi=doi, encoding=encoding).encode(encoding)


def tei(title="Bending beams"):
    return TEI.format(title=title).encode()


def pdf(*pages):
    """Return a PDF with the given pages, each a list of lines."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for lines in pages:
        text = "BT /F 10 Tf 14 TL 50 750 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
        page = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        objects += [page, f"<</Length {len(text)}>>stream\n{text}\nendstream"]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()
