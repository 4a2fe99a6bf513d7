"""Word lists for parsing affiliations. Words in lower case are folded, and most are in their normal form."""

import re

from oag.etl.link.institutions.parsing.gazetteer import CITY_NAMES
from oag.etl.link.spelling import synonym_map, word_set

NORMAL_FORMS = {city: norm for city, norm in CITY_NAMES.items() if " " not in city + norm} | synonym_map(
    """university univ uni universitat universitaet universite universidad universidade universita universiteit
    universitet universitetet universitas universiti universitatea universitesi uniwersytet univerzita univerza
    yliopisto egyetem rijksuniversiteit;
    institute inst institut instituto istituto instituut institutet institutes instytut;
    department dept dep dpt departments depts departamento departement dipartimento departament abteilung fachbereich
    lehrstuhl jurusan; faculty fac facultad faculdade faculte facolta fakultat fakultas; school sch schools escuela
    escola scuola; college coll; division div; center centre ctr cent centro centrum zentrum centers centres;
    laboratory lab labs laboratories laboratoire laboratorio; academy acad academia academie akademie;
    health hlth; foundation fdn; memorial mem; veterinary vet; children childrens; society soc;
    association assoc; ministry minist ministerio ministere; general gen; federal fed;
    hospital hosp hospitals hopital ospedale klinikum krankenhaus ziekenhuis; technology technol tech tecnologia;
    technical technische tecnica; polytechnic polytech politecnico politecnica polytechnique politechnika;
    science sci sciences ciencias; engineering eng engg engn; national natl nat nacional nazionale nationale;
    international int intl; research res; medical med; catholic catolica cattolica catholique katholieke;
    autonomous autonoma; free freie libre; saint st; computer comput; information inf; company co; corporation corp;
    chinese chin; agricultural agric agr; telecommunications telecommun telecom; mount mt; california calif;
    italian italiano italiana; german deutsche deutsches; spanish espanol espanola; french francais francaise"""
)
"""The normal form of each abbreviation, plural and translation: "univ" and "universidad" become "university"."""
ABBREVIATIONS = word_set("univ inst coll ctr hosp acad natl dept sch fac technol sci res med")
"""A string with one of these may also truncate its other words without a full stop, as Web of Science does."""
FULL_NAMES = synonym_map(
    """Massachusetts_Institute_of_Technology mit m_i_t mit_csail; California_Institute_of_Technology caltech;
    Georgia_Institute_of_Technology georgia_technology; Carnegie_Mellon_University cmu carnegie_mellon;
    Virginia_Tech virginia_polytechnic_institute_and_state_university; Chinese_Academy_of_Sciences cas;
    University_of_California,_Los_Angeles ucla; University_of_California,_San_Diego ucsd; New_York_University nyu;
    University_of_California,_Santa_Barbara ucsb; University_of_California,_San_Francisco ucsf;
    University_of_Illinois,_Urbana uiuc; ETH_Zurich eth ethz eth_zentrum; University_College_London ucl;
    École_Polytechnique_Fédérale_de_Lausanne epfl; Korea_Advanced_Institute_of_Science_and_Technology kaist;
    Centre_National_de_la_Recherche_Scientifique cnrs; Technion technion_israel_institute_of_technology;
    Harvard_University harvard_medical_school; Peking_University beijing_university;
    Sun_Yat-sen_University zhongshan_university; University_of_Texas_MD_Anderson_Cancer_Center md_anderson_cancer_center
    m_d_anderson_cancer_center university_of_texas_m_d_anderson_cancer_center
    university_of_texas_md_anderson_cancer_center"""
)
"""The full name for each well-known short or alternative name that no rule could derive from its letters."""
SHORT_NAME_COUNTRIES = {"cas": "CN", "cmu": "US", "mit": "US", "ucl": "GB"}
"""The country of each ambiguous short name. With an address in another country, it means another institution."""
PREFIXES = {
    "UC": "University of California,", "TU": "Technical University of", "IIT": "Indian Institute of Technology,",
    "SUNY": "State University of New York,", "UMass": "University of Massachusetts,", "MPI": "Max Planck Institute",
    "UNC": "University of North Carolina,", "KU": "Katholieke Universiteit",
}  # fmt: skip
"""The expansion of each prefix, as in "UC Davis". An expansion that ends in a comma is followed by a campus."""
BRANDS = {
    brand.lower(): brand
    for brand in """Microsoft Google IBM Intel Facebook Adobe NVIDIA Yahoo Xerox Qualcomm Oracle Pfizer NASA Disney
    Autodesk Huawei Tencent Alibaba Baidu SenseTime Samsung Sony Hitachi Toshiba Fujitsu NEC NTT RIKEN Siemens Inria
    Novartis CSIRO AstraZeneca GlaxoSmithKline DeepMind""".split()
}
"""Companies and agencies whose laboratories all count as one institution, identified by the first word of the name."""
CONTINENTS = word_set("asia europe america americas africa")
"""After a brand, a continent marks a laboratory abroad, which is kept apart: "Microsoft Research Asia"."""

MULTI_CAMPUS_NAMES: dict[str, str | None] = {
    **dict.fromkeys(
        (
            *(f"university {state}" for state in ("california", "texas", "illinois", "massachusetts", "colorado")),
            *("university north carolina", "university nevada", "university alaska", "university quebec"),
            *("california state university", "state university new york", "national institute technology"),
            *("indian institute technology", "indian institute information technology", "indian institute management"),
            *("international institute information technology", "indian institute science education research"),
            *("china university geoscience", "china university petroleum", "islamic azad university"),
        )
    ),
    "university maryland": "college park", "university michigan": "ann arbor", "university wisconsin": "madison",
    "university nebraska": "lincoln", "university missouri": "columbia", "university alabama": "tuscaloosa",
    "university tennessee": "knoxville", "university arkansas": "fayetteville", "university hawaii": "honolulu",
    "indiana university": "bloomington", "china university mining technology": "xuzhou",
}  # fmt: skip
"""Names that several campuses share, each with the city that is meant when a string gives none."""

UNITS = word_set("department faculty division section unit group program programme chair team office service branch")
"""Words that only ever name a part of an institution."""
BODIES = word_set(
    "institute center laboratory college school foundation council agency ministry society museum observatory survey"
    " administration association organization organisation bureau commission institution consortium clinic ecole"
)
"""Words that may name either a whole institution or a part of one."""
LEGAL_FORMS = word_set("inc ltd llc gmbh corporation company limited plc ag pvt pte pty incorporated bv spa")
STREETS = re.compile(
    r"\b(road|rd|street|avenue|ave|blvd|boulevard|drive|box|building|bldg|room|floor|suite|district|rue|avenida|av|viale"
    r"|via|piazza\w*|calle|\w*strasse|\w*str|\w+platz|ku|gu|cho|dong|hall|park|campus)\b"
)
"""Words of a postal address."""
NOTES = re.compile(
    r"\b(mail|email|tel|fax|phone|orcid|isni|doi|author|authors|member|fellow|professor|prof|student|candidate|lecturer"
    r"|researcher|scientist|engineer|consultant|director|editor|contributed|contribution|correspondence|corresponding"
    r"|independent|freelancer?|self employed|retired|emeritus|deceased|private practi[ct]\w+|unknown|none|null"
    r"|representative|advocate|parent of"
    r"|anonymous|unaffiliated|affiliations?|not (available|applicable|specified|provided)|et al|phd|ph d|msc)\b"
)
"""Words of a note, a job title or an identifier that a source gives in place of an institution."""
QUALIFIERS = word_set(
    "university hospital academy polytechnic technical state key central general federal free catholic autonomous"
    " normal affiliated first second third fourth fifth sixth 1st 2nd 3rd people peoples children women womens"
    " provincial municipal city graduate teaching joint open public new studi ii iii iv vi"
)
"""Words that belong to the names of many institutions, and do not identify any."""
SUBJECTS = re.compile(
    r"""(acoust|advanc|aero|agri|agro|algorithm|analy|anat|ane?a?esth|animal|anthrop|appli|archa?e|archit|artific|astro
    |atmosph|atom|automat|autonom|basic|behav|bio|botan|brain|business|cancer|cardi|catal|cell|chem|child|chim|civil|clinic
    |cogn|commun|comput|condens|control|crop|cyber|data|dent|dermat|design|develop|diagnos|digital|disease|drug|dynam
    |earth|ecolog|econ|educ|electr|elektr|endocr|energ|engineer|environ|epidem|evolut|experiment|financ|fisic|fluid|food
    |forest|function|gastro|genet|genom|geo[cdglmps]|graphic|gyn|ha?emat|health|human|imag|immun|industr|infect|inform
    |innovat|inorg|instrum|integrat|intell|interact|interdisc|intern[ae][lt]$|knowledge|language|laser|learning|life
    |linguist|machine|manag|manufact|marine|mate?ri|math|matemat|matter|mecha|medi[ac]|metal|micro(?!soft)|model|molec
    |multim|nano|natural|network|neur|nuclear|nurs|nutri|obstet|ocean|oncol|operat|ophth|opti|opto|organic|ortho|patho
    |pattern|pa?ediat|pharm|philos|photon|phys|plant|plasma|polym|power|prevent|process|psych|quantum|radi[ao]|recogn
    |research|resource|robot|scien|secur|semicond|signal|social|softw|soil|solid|space|stat[is]|struct|stud[iy]|surg
    |system|techn(?!ion)[io]|telecom|theor|therap|toxic|translat|transport|urol|veterin|virol|vision|visual|water
    |wireless|zool)
    |(ai|art|arts|law|cs|cse|ece|ee|eecs|it|r|d|high|\w+ology)$""",
    re.VERBOSE,
)
"""The starts of words for fields of work, such as "chem". These words do not identify an institution either."""
