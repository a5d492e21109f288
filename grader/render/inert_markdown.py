"""Text for the Markdown cells of a notebook, in which it can run nothing and load nothing.

Jupyter, nbconvert, Colab and VS Code each parse Markdown in their own way, and nbconvert cleans
nothing. So no parser is relied on: whatever any of them could take for a tag, an image or a link
to a script is either written anew, or broken by a character that has no width.
"""

import re
from collections.abc import Callable

from grader.render.text import visible_text

_BREAK = "\u2060"
_TAGS = (
    "a|b|blockquote|br|center|code|del|div|em|font|h[1-6]|hr|i|kbd|li|mark|ol|p|pre|s|small|span|"
    "strong|sub|sup|table|tbody|td|th|thead|tr|u|ul"
)
_ATTRIBUTES = r"""(?:\s++[\w-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++))*+\s*+/?"""
_ACTIVE = re.compile(
    rf"""!\[ [^\[\]]*+ \]\( \s*+ <?+ (?P<image>[^\s()<>\[\]]++) >?+ (?:\s++"[^"\[]*+")?+ \s*+ \)
    | (?P<img> <img {_ATTRIBUTES} > )
    | (?P<tag> </?(?:{_TAGS}) ) {_ATTRIBUTES} >
    | (?P<harmless> <https?://[\w./?=%#~+-]++> | <!--[\w\s/().,:]*+--> )
    | (?P<opening>
        < (?=[a-z/!?])
        | ! (?=\[)
        | \] (?=[(:] [\s>]*+ (?!https?://|mailto:) [^ \n:&<\]]*+ [:&<])
        | \\ (?=href|require|unicode|mmlToken)
        | (?:```|~~~) [ \t]*+ m (?=ermaid)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_SOURCE = re.compile(r"""\ssrc\s*+=\s*+["']?([^\s"'>]++)""", re.IGNORECASE)
_WEB_LINK = re.compile(r"""\shref\s*+=\s*+["']?(https?://[\w./?=%#~+&-]++)""", re.IGNORECASE)
_IMAGE = re.compile(r"data:image/[\w+]{1,20};base64,[A-Za-z0-9+/=]+")
_MEANINGFUL = re.compile(r"[$\\`*\[\]<>&|~#\n]|(?<![^\W_])_|_(?![^\W_])")
NO_IMAGE = "(An image that cannot be shown.)"


def inert(markdown: str, image_at: Callable[[str], str] = lambda link: "") -> str:
    """Keep a student's Markdown, with its formulas and plain tags, but nothing that acts.

    `image_at` gives the `data:` address for an image's link, or nothing.
    """

    def defused(found: re.Match[str]) -> str:
        if found["opening"]:
            return found[0] + _BREAK
        if found["harmless"]:
            return found[0]
        if found["tag"]:
            link = _WEB_LINK.search(found[0]) if found["tag"].lower() == "<a" else None
            return f'<a href="{link[1]}">' if link else f"{found['tag']}>"
        source = _SOURCE.search(found[0])
        target = found["image"] or (source[1] if source else "")
        return image(target if target.startswith("data:") else image_at(target))

    return _ACTIVE.sub(defused, visible_text(markdown))


def image(address: str) -> str:
    """Show the image that a `data:` address holds. As an image, even SVG runs no script."""
    return f'<img alt="Figure" src="{address}">' if _IMAGE.fullmatch(address) else NO_IMAGE


def literal(text: str) -> str:
    """Write text on one line, so that it is shown as it is."""

    def spelled(found: re.Match[str]) -> str:
        if found[0] == "\n":
            return "<br>"
        reference = f"&#{ord(found[0])};"
        # Formulas are looked for in the finished page too, but never across an element's edge.
        return f"<span>{reference}</span>" if found[0] in "$\\" else reference

    return _MEANINGFUL.sub(spelled, visible_text(text))


def prose(text: str) -> str:
    """Write a message on one line, with its `names` set as code."""
    parts = re.split(r"`([^`\n]+)`", text)
    return "".join(
        f"<code>{literal(part)}</code>" if at % 2 else literal(part)
        for at, part in enumerate(parts)
    )
