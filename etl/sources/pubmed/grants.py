"""Read the grants of a PubMed citation. They name each funder and its country, and have no identifier for it.

NLM writes an agency of the US government as its acronym followed by those of its parents, as in `NCI NIH HHS`. Such a
name is spelt out here, so that it can be matched with the other sources' funders.
"""

from xml.etree.ElementTree import Element

from oag.etl.normalize import vocabulary
from oag.etl.normalize.cleaning import clean_name
from oag.etl.normalize.markup import element_text
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.funding import funding_rows

AGENCIES = {
    "AHRQ": "Agency for Healthcare Research and Quality",
    "CDC": "Centers for Disease Control and Prevention",
    "FDA": "U.S. Food and Drug Administration",
    "FIC": "Fogarty International Center",
    "HHS": "U.S. Department of Health and Human Services",
    "HRSA": "Health Resources and Services Administration",
    "NCATS": "National Center for Advancing Translational Sciences",
    "NCCIH": "National Center for Complementary and Integrative Health",
    "NCI": "National Cancer Institute",
    "NCRR": "National Center for Research Resources",
    "NEI": "National Eye Institute",
    "NHGRI": "National Human Genome Research Institute",
    "NHLBI": "National Heart, Lung, and Blood Institute",
    "NIA": "National Institute on Aging",
    "NIAAA": "National Institute on Alcohol Abuse and Alcoholism",
    "NIAID": "National Institute of Allergy and Infectious Diseases",
    "NIAMS": "National Institute of Arthritis and Musculoskeletal and Skin Diseases",
    "NIBIB": "National Institute of Biomedical Imaging and Bioengineering",
    "NICHD": "Eunice Kennedy Shriver National Institute of Child Health and Human Development",
    "NIDA": "National Institute on Drug Abuse",
    "NIDCD": "National Institute on Deafness and Other Communication Disorders",
    "NIDCR": "National Institute of Dental and Craniofacial Research",
    "NIDDK": "National Institute of Diabetes and Digestive and Kidney Diseases",
    "NIEHS": "National Institute of Environmental Health Sciences",
    "NIGMS": "National Institute of General Medical Sciences",
    "NIH": "National Institutes of Health",
    "NIMH": "National Institute of Mental Health",
    "NIMHD": "National Institute on Minority Health and Health Disparities",
    "NINDS": "National Institute of Neurological Disorders and Stroke",
    "NINR": "National Institute of Nursing Research",
    "NIOSH": "National Institute for Occupational Safety and Health",
    "NLM": "U.S. National Library of Medicine",
    "PHS": "U.S. Public Health Service",
    "SAMHSA": "Substance Abuse and Mental Health Services Administration",
}
"""The names of the agencies of the US Department of Health and Human Services (HHS), by NLM's acronym."""


def parse_grants(article: Element) -> list[Entry]:
    """Return the `FUNDING` rows of an article or a book."""
    rows = []
    for grant in article.iterfind("GrantList/Grant"):
        country = vocabulary.parse_country_name(element_text(grant, "Country"))
        funder = {"name": agency_name(clean_name(element_text(grant, "Agency"))), "country": country}
        rows += funding_rows(funder, [element_text(grant, "GrantID")])
    return rows


def agency_name(agency: str | None) -> str | None:
    """Spell out an agency of the HHS. An unknown office stands for its nearest known parent, as in `BHP HRSA HHS`."""
    words = (agency or "").split()
    if words[-1:] != ["HHS"]:
        return agency
    return next(AGENCIES[word] for word in words if word in AGENCIES)
