"""A small made-up registry, in the format of ROR's dump."""

import json

PLACES = {
    "Tartu": ("EE", 58.38, 26.73), "Lille": ("FR", 50.63, 3.06), "Nantes": ("FR", 47.22, -1.55),
    "Beijing": ("CN", 39.91, 116.4), "Austin": ("US", 30.27, -97.74), "Boston": ("US", 42.36, -71.06),
    "Munich": ("DE", 48.14, 11.58), "Kyoto": ("JP", 35.02, 135.75), "Madrid": ("ES", 40.42, -3.7),
}  # fmt: skip


def ror_id(number):
    return f"0test{number:04d}"


def organization(number, name, city, kind="education", *, status="active", grid=None, **more):
    """Return a ROR record. `more` gives names by their type, and related organisations by relation."""
    country, latitude, longitude = PLACES[city]
    names = [(name, ["ror_display", "label"])]
    names += [(item, [sort]) for sort in ("label", "alias", "acronym") for item in more.get(sort, ())]
    place = {"name": city, "country_code": country, "lat": latitude, "lng": longitude}
    return {
        "id": f"https://ror.org/{ror_id(number)}",
        "names": [{"value": value, "types": types} for value, types in names],
        "status": status,
        "types": ["funder", kind],
        "locations": [{"geonames_details": place}],
        "external_ids": [{"type": "grid", "all": [grid]}] if grid else [],
        "links": [{"type": "website", "value": "https://example.org"}] * 6,
        "relationships": [
            {"type": relation, "id": f"https://ror.org/{ror_id(other)}"}
            for relation in ("parent", "successor")
            for other in more.get(relation, ())
        ],
    }


ORGANIZATIONS = [
    organization(1, "Kalev University", "Tartu", label=["Kalevi Ülikool"], grid="grid.1.a", parent=[17]),
    organization(2, "Lotus Academy of Sciences", "Beijing", "government"),
    organization(3, "Institute of Botany", "Beijing", "facility", parent=[2]),
    organization(4, "Hôpital Beffroi", "Lille", "healthcare", acronym=["CHU"]),
    organization(5, "Hôpital Estuaire", "Nantes", "healthcare", acronym=["CHU"]),
    organization(6, "Isar College of Mining", "Munich", status="inactive", successor=[7]),
    organization(7, "Isartal University of Technology", "Munich", parent=[17]),
    organization(8, "The University of Texas at Austin", "Austin"),
    organization(9, "Kamo University", "Kyoto"),
    organization(10, "Quillon (Spain)", "Madrid", "company", parent=[99]),
    organization(11, "Harbor University", "Boston"),
    organization(12, "Harbor University", "Nantes"),
    organization(13, "Wendover Cancer Research Center", "Boston", "healthcare"),
    organization(14, "Kalev University Brindlewood Marine Laboratory", "Tartu", "facility", parent=[1]),
    organization(16, "Zelkova Hospital Kamo University", "Kyoto", "healthcare"),
    organization(17, "Baltic Federal University", "Tartu"),
    organization(15, "Mistaken University", "Boston", status="withdrawn"),
]


def write_ror(file, organizations=ORGANIZATIONS):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(organizations, indent=2), encoding="utf-8")
    return file
