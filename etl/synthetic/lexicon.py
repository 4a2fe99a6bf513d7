"""The words from which synthetic papers, people and institutions are made."""

from collections.abc import Sequence
from random import Random

_COMPUTING = "Computer science"
TOPIC_WORDS = {
    (_COMPUTING, "Databases"): "query index transaction schema join storage relational cache stream replication",
    (_COMPUTING, "Computer vision"): "image segmentation camera pixel detection pose depth scene tracking video",
    (_COMPUTING, "Language processing"): "parsing translation corpus grammar dialogue sentence lexicon speech",
    (_COMPUTING, "Networks"): "routing wireless packet latency protocol congestion bandwidth channel antenna",
    ("Biology", "Genetics"): "gene genome mutation sequencing allele chromosome expression transcript promoter",
    ("Biology", "Ecology"): "habitat species forest predator wetland biodiversity soil migration canopy",
    ("Physics", "Optics"): "laser photon waveguide lens interference fibre polarisation cavity spectrum",
    ("Physics", "Astronomy"): "galaxy stellar orbit redshift supernova telescope nebula planet luminosity",
    ("Chemistry", "Catalysis"): "catalyst oxidation zeolite ligand hydrogenation palladium selectivity solvent",
}
"""The vocabulary of each topic, keyed by `(area, subject)`."""
ADJECTIVES = "efficient robust adaptive scalable fast sparse stable hybrid optimal dynamic local precise novel".split()
NOUNS = "analysis model method framework study estimation design theory survey measurement control approach".split()
TITLE_TEMPLATES = (
    "{a} {w} {w} for {x} {w}", "{n} of {a} {w} in {x} {w}", "towards {a} {x} {w} with {w} {n}",
    "on the {w} {n} of {x} {w} and {w}", "{a} {n} of {w} {x} under {a} {w}",
)  # fmt: skip
"""In a template, `{a}` is an adjective, `{n}` a noun, `{w}` a word of the topic, and `{x}` an invented term."""
SENTENCE_TEMPLATES = (
    "We present a {a} {n} of {w} {w}.", "The {w} of {x} depends on the {w} and the {w}.",
    "Our results show that {a} {w} improves {w} {n}.", "This {n} relates {x} {w} to {a} {w}.",
)  # fmt: skip
RECURRING_TITLES = ("Editorial", "Book Reviews", "Letter from the Editor", "Problems and Solutions")
CHINESE_WORDS = "研究 方法 分析 模型 系统 网络 图像 基因 激光 催化 数据 结构 优化 检测 控制 特性".split()

CHINESE_SURNAMES = "Wang:王 Li:李 Zhang:张 Liu:刘 Chen:陈 Yang:杨 Huang:黄 Zhao:赵 Wu:吴 Zhou:周 Xu:徐 Sun:孙".split()
"""Each is `pinyin:character`, and so is each syllable of a given name."""
CHINESE_GIVEN = (
    "wei:伟 jun:军 li:丽 ming:明 hua:华 jing:静 yan:燕 xiao:晓 hong:红 tao:涛 bin:斌 feng:峰 ying:英 "
    "hai:海 yu:宇 lei:磊"
).split()
GIVEN = (
    "David Maria John Anna Michael Laura José Sofía Jürgen Zoë François Élise Søren Ingrid "
    "Paolo Chiara Ravi Priya Omar Leila Kenji Yuki Pavel Olga Tomás Inês Kwame Amara Emre "
    "Selin Lars Noémie Ivan Greta Diego Camille"
).split()
SURNAMES = "Smith Müller García Kim Singh Silva Rossi Nguyen Novák Jensen Dubois O'Brien Kowalski Tanaka".split()
CITIES = (
    "Lyon:France:FR Bergen:Norway:NO Osaka:Japan:JP Wuhan:China:CN Chengdu:China:CN "
    "Porto:Portugal:PT Leeds:UK:GB Denver:USA:US Pune:India:IN Bremen:Germany:DE"
).split()
"""Each is `city:country:country code`."""
INSTITUTIONS = ("University of {}", "{} Institute of Technology", "{} State University")
ABBREVIATIONS = {
    "University": "Univ.", "Institute": "Inst.", "Technology": "Technol.", "Department": "Dept.", "Journal of": "J.",
    "Research": "Res.", "Computer": "Comput.", "Language": "Lang.", "Processing": "Process.", "Genetics": "Genet.",
}  # fmt: skip


def invent_word(random: Random, syllables: int, vowels: str = "aeiou") -> str:
    """Return a pronounceable nonsense word."""
    onsets = "b br d dr f g gr k kl l m n p pr r s st t tr v z".split()
    return "".join(random.choice(onsets) + random.choice(vowels) for _ in range(syllables)) + random.choice("lnrstx")


def skewed_int(random: Random, size: int, power: float = 2.5) -> int:
    """Return a random integer below `size`. The higher `power` is, the likelier the low ones are."""
    return int(size * random.random() ** power)


def skewed_choice(random: Random, options: Sequence[str], power: float = 2.5) -> str:
    """Return a random option, favouring the first ones."""
    return options[skewed_int(random, len(options), power)]


def abbreviate(name: str) -> str:
    """Shorten the common words in a venue's or institution's name, such as `University` to `Univ.`."""
    for word, short in ABBREVIATIONS.items():
        name = name.replace(word, short)
    return name
