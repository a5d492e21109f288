"""Students' Markdown, code, HTML and terminal output, each turned into inert HTML.

Whatever a student can influence passes through `_clean` or is escaped. What comes out has no
style, class or id of the student's, and none of the elements that our pages are built from
(`section`, `article`), so it can neither imitate the marks nor leave its box.
"""

import io
import re
from collections.abc import Callable, Container, Iterator
from functools import cache, lru_cache
from html import unescape
from xml.etree.ElementTree import Element, tostring

import nh3
from markupsafe import Markup, escape

from grader.log import suppress_and_log
from grader.render.text import visible_text

MAX_MARKDOWN = 20_000
MAX_LINE = 1_000
MAX_FORMULA = 2_000
MAX_HTML = 200_000
MAX_TAGS = 10_000
MAX_TEXT = 50_000

_TAGS = frozenset(
    """a abbr b blockquote br caption center code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr
    i img ins kbd li mark ol p pre s small span strong sub summary sup table tbody td tfoot th
    thead tr u ul wbr math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt
    mstyle msub msubsup msup mtable mtd mtext mtr munder munderover""".split()  # noqa: SIM905
)
_ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt", "width"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "math": {"display"},
    "mfrac": {"linethickness"},
    "mi": {"mathvariant"},
    "mo": {"stretchy", "fence", "form", "accent", "movablelimits", "lspace", "rspace"},
    "mover": {"accent"},
    "mspace": {"width"},
    "mstyle": {"displaystyle"},
    "mtd": {"columnalign"},
}
# HTML repeats these tags in each later block while they are left open, so a little can grow huge.
_REOPENED = re.compile(
    r"""<(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)\b(?:"[^"]*"?|'[^']*'?|[^>])*+""",
    re.IGNORECASE,
)
_MAX_REOPENING = 5_000_000
_MACRO = re.compile(
    r"\\(def|let|newcommand|renewcommand|newenvironment|DeclareMathOperator)(?![a-z])"
)
_SPAN = rf"[\s\S]{{1,{MAX_FORMULA}}}?"
_FORMULA = re.compile(
    rf"""(?P<literal> ```[\s\S]*?(?:```|\Z) | `[^`\n]+` | \\\$ )
    | \$\$ (?P<block>{_SPAN}) \$\$
    | \\\\\[ (?P<block_brackets>{_SPAN}) \\\\\]
    | \\begin\{{equation\*?\}} (?P<block_equation>{_SPAN}) \\end\{{equation\*?\}}
    | (?P<block_environment> \\begin\{{(?P<name>[a-z]+\*?)\}} {_SPAN} \\end\{{(?P=name)\}} )
    | \$ (?P<inline>(?:(?!\n\n)[^$]){{1,{MAX_FORMULA}}}) \$
    | \\\\\( (?P<inline_brackets>{_SPAN}) \\\\\)""",
    re.VERBOSE,
)
_SYMBOLS_IN_A_LINE = 20
_BREAKS_BEFORE = frozenset("=+−±<>≤≥≈≠→⇒⋅·×")
_MISSING_IMAGE = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' width='240' height='24'%3E"
    "%3Ctext y='17' font-family='sans-serif' font-size='13' fill='gray'%3E"
    "[An image that cannot be shown]%3C/text%3E%3C/svg%3E"
)
_PLACE = "\ue000"
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def plain(text: str) -> Markup:
    return stream(text, "plain")


def _shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    half = MAX_TEXT // 2
    return f"{text[:half]}\n… {len(text) - MAX_TEXT:,} characters left out …\n{text[-half:]}"


def stream(text: str, kind: str) -> Markup:
    """Printed text as a terminal without colours would leave it."""
    lines = _TERMINAL_CODE.sub("", _shortened(text)).split("\n")
    # A progress bar redraws its line after each carriage return.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return Markup('<pre class="{}">\n{}</pre>').format(kind, visible_text(text).rstrip())


def _no_image(link: str) -> str:
    return ""


def html(source: str, image_at: Callable[[str], str] = _no_image) -> Markup | None:
    """None if the HTML is too large."""
    tags = source.count("<")
    if len(source) > MAX_HTML or tags > MAX_TAGS:
        return None
    if tags * sum(map(len, _REOPENED.findall(source))) > _MAX_REOPENING:
        return None
    return _clean(source, image_at)


@lru_cache(maxsize=256)
def markdown_without_images(source: str) -> Markup:
    """Format Markdown that brings no images. A class repeats the starter's, so it is kept."""
    return markdown(source)


def markdown(source: str, image_at: Callable[[str], str] = _no_image) -> Markup:
    """Format Markdown with formulas, or give its plain text if it is too large.

    `image_at` gives the `data:` address for an image's link, or nothing.
    """
    if len(source) > MAX_MARKDOWN:
        return plain(source)
    # As in Jupyter, formulas are set aside first: their _ and * are not emphasis.
    formulas: dict[str, str] = {}

    def set_aside(found: re.Match[str]) -> str:
        kind = found.lastgroup or "literal"
        if kind == "literal":
            return found[0]
        key = f"{_PLACE}{len(formulas)}{_PLACE}"
        formulas[key] = _formula(found[kind], kind.partition("_")[0])
        return key

    rendered = _markdown_parser()(_FORMULA.sub(set_aside, source.replace(_PLACE, "")))
    rendered = re.sub(rf"{_PLACE}\d+{_PLACE}", lambda key: formulas.pop(key[0], ""), rendered)
    clean = html(rendered, image_at)
    return plain(source) if clean is None else clean


def code(source: str, failing: Container[int | None] = (), first: int = 1) -> Markup:
    lines = (line for piece in _pieces(source.rstrip()) for line in _highlighted(piece))
    body = "".join(
        f'<span class="line{" failing" if number in failing else ""}">{line}\n</span>'
        for number, line in enumerate(lines, first)
    )
    start = f' style="counter-reset: line {first - 1}"' if first > 1 else ""
    return Markup(f'<pre class="source"{start}>{body}</pre>')


def _pieces(source: str) -> Iterator[str]:
    """Single lines, but for long strings: a class repeats lines far more than whole cells."""
    held: list[str] = []
    quotes = None
    for line in source.replace("\r\n", "\n").split("\n"):
        held.append(line)
        for found in re.findall("'''|\"\"\"", line):
            quotes = found if quotes is None else None if found == quotes else quotes
        if quotes is None:
            yield "\n".join(held)
            held = []
    if held:
        yield "\n".join(held)


def _highlighted(piece: str) -> list[str]:
    piece = visible_text(piece)
    return (_highlight(piece) if len(piece) <= MAX_LINE else str(escape(piece))).split("\n")


@lru_cache(maxsize=4096)
def _highlight(piece: str) -> str:
    return _highlighter()(piece)


@cache
def _highlighter() -> Callable[[str], str]:
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.python import PythonLexer

    lexer, formatter = PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)

    def highlight(piece: str) -> str:
        text = io.StringIO()
        formatter.format(lexer.get_tokens(piece + "\n"), text)
        return text.getvalue().removesuffix("\n")

    return highlight


@cache
def _markdown_parser() -> Callable[[str], str]:
    # Not nbconvert's, whose import alone takes as long as a hundred of these pages.
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


@lru_cache(maxsize=1024)
def _formula(latex: str, display: str) -> str:
    from latex2mathml.converter import convert_to_element

    # Macros can expand without bound. The converter's errors have no common base.
    if not _MACRO.search(latex):
        with suppress_and_log("A formula is shown as its source", Exception):
            return _breakable(convert_to_element(latex, display=display))
    return f"<code>{escape(latex)}</code>"


def _breakable(math: Element) -> str:
    """Write a long formula in pieces, since browsers break no line inside a `math` element."""
    body, block = math[0], math.get("display") == "block"
    # The lines of `align` can be broken one by one. The rows of a matrix cannot.
    is_lines = len(body) == 1 and body[0].tag == "mtable" and body[0].get("displaystyle")
    rows = list(body[0]) if is_lines else [body]
    if not any(map(_is_long, rows)):
        return _mathml(math)
    style = '<mstyle displaystyle="true">' if block else "<mstyle>"
    lines = []
    for row in rows:
        pieces = [""]
        for term in _terms(row):
            if pieces[-1] and unescape(term.text or "") in _BREAKS_BEFORE:
                pieces.append("<mi></mi>")  # It keeps the operator's space on both sides.
            pieces[-1] += _mathml(term)
        lines.append("<wbr>".join(f"<math>{style}{piece}</mstyle></math>" for piece in pieces))
    return f"<center>{'<br>'.join(lines)}</center>" if block else "<br>".join(lines)


def _terms(row: Element) -> Iterator[Element]:
    """Give a row's parts from left to right, with its long brackets opened up."""
    for at, part in enumerate(row):
        if part.tag == "mtd" and at > 1:  # Another equation, or the line's number.
            yield Element("mspace", width="1.5em")
        if part.tag == "mtd" or (part.tag == "mrow" and _is_long(part)):
            yield from _terms(part)
        else:
            yield part


def _is_long(part: Element) -> bool:
    return sum(len(each) == 0 for each in part.iter()) > _SYMBOLS_IN_A_LINE


def _mathml(part: Element) -> str:
    # The converter keeps characters as references, which `tostring` would escape again.
    return tostring(part, encoding="unicode").replace("&amp;#", "&#")


def _clean(source: str, image_at: Callable[[str], str]) -> Markup:
    def local_images_and_web_links(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            image = value if value.startswith("data:") else image_at(value)
            return image if image.startswith("data:image/") else _MISSING_IMAGE
        if attribute == "href":
            return value if value.startswith(("http://", "https://", "mailto:")) else None
        return value

    clean = nh3.clean(
        source.encode(errors="replace").decode(),
        tags=set(_TAGS),
        attributes=_ATTRIBUTES,
        attribute_filter=local_images_and_web_links,
        url_schemes={"http", "https", "mailto", "data", "attachment"},
    )
    return Markup(clean.strip())
