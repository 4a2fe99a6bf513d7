"""Convert the TeX that authors type in titles, abstracts and names to plain text.

The input is mostly prose, and seldom valid TeX. A real TeX parser such as pylatexenc would take the `%` of `a 50% gain`
for the start of a comment, and drop the rest. So only known commands are replaced, and all other text is kept.
"""

import re
import unicodedata

from oag.etl.normalize.markup import SCRIPT_TABLES

_COMBINING_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328"
_ACCENTS = dict(zip("`'^~=u.\"rHvdck", _COMBINING_MARKS, strict=True))
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
).split()
_OTHER_SYMBOLS = (
    "ss:ß o:ø O:Ø l:ł L:Ł aa:å AA:Å ae:æ AE:Æ oe:œ OE:Œ i:ı ell:ℓ hbar:ℏ varepsilon:ε varphi:φ times:× pm:± to:→ "
    "rightarrow:→ leftarrow:← sim:∼ simeq:≃ approx:≈ le:≤ leq:≤ ge:≥ geq:≥ ne:≠ neq:≠ ll:≪ gg:≫ in:∈ lesssim:≲ "
    "gtrsim:≳ infty:∞ cdot:· circ:∘ odot:⊙ propto:∝ equiv:≡ prime:′ ldots:… dots:… log:log ln:ln LaTeX:LaTeX TeX:TeX"
).split()
_SYMBOLS = {name: chr(ord("α") + index) for index, name in enumerate(_GREEK)}
_SYMBOLS |= {name.title(): letter.upper() for name, letter in _SYMBOLS.items()}
_SYMBOLS |= dict(pair.split(":") for pair in _OTHER_SYMBOLS)
_ACCENTED = re.compile(
    r"(\{)?\\(?:([`'^~=.\"])|([urHvdck])(?=[\s{]))\s*(\{)?(?:\\([ij])(?![A-Za-z]) ?|([A-Za-z]))(?(4)\})(?(1)\})"
)
r"""An accented letter, such as `\'a`, `\H{o}` or `{\"O}`. The accent is group 2 or 3, and the letter group 5 or 6."""
_SPECIAL_LETTER = re.compile(r"(\{)?\\(ss|[oOlLi]|aa|AA|[ao]e|[AO]E)(?![A-Za-z])(?(1)\}|(?:\{\}| )?)")
_STYLED = re.compile(
    r"\\(?:emph|text(?:it|bf|rm|sc|tt|sf|sl)?|math(?:rm|bf|it|sf|cal|bb)|mbox|url|underline|operatorname)\s*\{([^{}]*)\}"
    r"|\{\\(?:it|em|bf|rm|sc|tt|sl|cal)\b\s*([^{}]*)\}"
)
r"""Text in a font style, written as `\emph{text}` or as `{\it text}`."""
_COMMAND = re.compile(r"\\([A-Za-z]+)(?:\{\})?")
_SCRIPT = re.compile(r"([_^])(?:([0-9+-])|\{([0-9+-]+)\})")
_FORMULA = re.compile(r"(?<!\\)(\$\$?[^$]{1,2000}\$\$?)")


def tex_to_text(tex: str) -> str:
    """Return the plain text for some TeX. A formula that needs more than letters and symbols is kept as it is."""
    if not re.search(r"[\\$~]|``", tex):
        return tex
    parts = _FORMULA.split(tex)
    return "".join(_convert_formula(part) if index % 2 else _convert_prose(part) for index, part in enumerate(parts))


def _convert_prose(text: str) -> str:
    """Convert the text outside formulas: accents, special letters, styles, symbols, spaces, quotes and escapes."""
    text = _ACCENTED.sub(lambda match: (match[5] or match[6]) + _ACCENTS[match[2] or match[3]], text)
    text = _replace_commands(_SPECIAL_LETTER.sub(lambda match: _SYMBOLS[match[2]], text))
    text = re.sub(r"\\[\\,; ]|(?<=[\w.])~(?=\w)", " ", text).replace("``", '"').replace("''", '"')
    return unicodedata.normalize("NFC", re.sub(r"\\([&%_#$])", r"\1", text))


def _convert_formula(formula: str) -> str:
    """Convert a formula between dollar signs, or return it unchanged if it has an unknown command."""
    if re.fullmatch(r"\$\d[^\\^_=]*\s\$", formula):  # Not a formula, but two prices: `$5 to $10`.
        return formula
    text = re.sub(r"\\[,;! ]|~", " ", _replace_commands(formula.strip("$"))).replace("\\%", "%")
    text = _SCRIPT.sub(lambda script: (script[2] or script[3]).translate(SCRIPT_TABLES[script[1]]), text)
    return formula if "\\" in text else re.sub(r"\{(.?)\}", r"\1", text)


def _replace_commands(text: str) -> str:
    """Remove font styles, and replace the commands for known symbols."""
    for _ in range(2):  # One style may be nested in another.
        text = _STYLED.sub(lambda styled: styled[1] or styled[2] or "", text)
    return _COMMAND.sub(lambda command: _SYMBOLS.get(command[1], command[0]), text)
