"""An XMP packet. All that is not set or removed stays as it is: ratings, tags, edits."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Self

from lxml import etree

from grouptalk.datasets.charsets import decode
from grouptalk.datasets.placeholders import has_words, is_placeholder
from grouptalk.datasets.xmp_names import DESCRIPTIONS, NAMESPACES
from grouptalk.errors import InvalidInput
from grouptalk_cli.captioning.keywords import without

_COMMENTS = ("exif:UserComment", "acdsee:notes")  # digiKam shows these where there is no description
_BY_LANGUAGE = (*DESCRIPTIONS, "exif:UserComment", "dc:title", "dc:rights")
_ADDED = "grouptalk:AddedKeywords"  # which of `dc:subject` are a model's
_LISTS = {"dc:subject": "Bag", _ADDED: "Bag", "photoshop:SupplementalCategories": "Bag", "dc:creator": "Seq"}

_RDF = f"{{{NAMESPACES['rdf']}}}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/>
</x:xmpmeta>
<?xpacket end="w"?>"""


class Xmp:
    """Properties are named as in `dc:title`. XMP lets each be an element or an attribute."""

    def __init__(self, content: bytes = b"", name: str = "") -> None:
        """`content` is empty for a new packet; `name` is for messages."""
        remedy = "It was left as it is: repair or remove it."
        decoded = decode(content)
        if decoded is None or decoded.is_guess:  # XMP is always Unicode
            raise InvalidInput(f"{name} is not XMP in UTF-8. {remedy}", code="unreadable_sidecar")
        text = decoded.text.strip(" \t\r\n\0")  # editors and cameras leave padding
        self.is_new = not text
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, strip_cdata=False)
        try:
            self._tree = etree.fromstring((text or _EMPTY).encode(), parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise InvalidInput(
                f"{name} is not XMP ({error.msg}). {remedy}", code="unreadable_sidecar"
            ) from error
        rdf = next(self._tree.iter(f"{_RDF}RDF"), None)
        if rdf is None:
            raise InvalidInput(f"{name} is XML, but not XMP. {remedy}", code="unreadable_sidecar")
        self._rdf = rdf

    def encode(self) -> bytes:
        return bytes(etree.tostring(self._tree, encoding="UTF-8", xml_declaration=False)) + b"\n"

    def texts(self, name: str) -> list[str]:
        texts = (text.strip() for tag, texts in self._properties() if tag == _tag(name) for text in texts)
        return list(filter(None, texts))

    def has_description(self, camera: tuple[str, str]) -> bool:
        descriptions = [text for name in DESCRIPTIONS for text in self.texts(name)]
        comments = [text for name in _COMMENTS for text in self.texts(name)]
        return has_words(descriptions, comments, camera)

    def describe(self, text: str) -> None:
        """Make `text` the description that photo managers show. Translations are kept."""
        for name in DESCRIPTIONS:
            self._set_default_language(name, text)

    def has_model_keywords(self) -> bool:
        return any(tag == _tag(_ADDED) for tag, _ in self._properties())

    def set_model_keywords(self, keywords: Sequence[str], embedded: Self) -> None:
        """They follow a person's keywords, and take the place of a model's earlier ones."""
        # A sidecar's list hides the photo's, so a first one starts from it.
        source = self if self.texts("dc:subject") else embedded
        earlier = set(source.texts(_ADDED)) - embedded._own_keywords()
        kept = [keyword for keyword in source.texts("dc:subject") if keyword not in earlier]
        added = without(keywords, kept)
        self._set_list("dc:subject", [*kept, *added])
        self._set_list(_ADDED, added)

    def add(self, name: str, values: Sequence[str]) -> None:
        """Set a property that has no value yet. Keywords join those that are there."""
        present = self.texts(name)
        values = [_NOT_IN_XML.sub("", value) for value in dict.fromkeys(values) if value not in present]
        if not values or (present and name != "dc:subject"):
            return
        if name in _BY_LANGUAGE:
            self._set_default_language(name, values[0])
        elif name in _LISTS:
            self._set_list(name, [*present, *values])
        else:
            self._replace(name).text = values[0]

    def inherit(self, other: Self) -> None:
        """Take each property of `other` that is missing here."""
        own = {tag for tag, _ in self._properties()}
        for subject in map(deepcopy, other._rdf.iterchildren(etree.Element)):
            _remove(subject, own)
            # All subjects of a packet must be about the same thing.
            copy = etree.SubElement(self._rdf, f"{_RDF}Description", nsmap=other._prefixes())
            copy.attrib.update({**subject.attrib, f"{_RDF}about": ""})
            copy.attrib.pop("about", None)
            copy.extend(subject)
        etree.cleanup_namespaces(self._rdf)

    def remove(self, *names: str) -> None:
        """`crs:` stands for every property of that namespace."""
        prefixes = tuple(_tag(name) for name in names if name.endswith(":"))
        tags = {*map(_tag, names), *(tag for tag, _ in self._properties() if tag.startswith(prefixes))}
        for subject in self._rdf.iterchildren(etree.Element):
            _remove(subject, tags)

    def _own_keywords(self) -> set[str]:
        return set(self.texts("dc:subject")) - set(self.texts(_ADDED))

    def _prefixes(self) -> dict[str, str]:
        elements = self._rdf.iter(etree.Element)
        return {prefix: uri for element in elements for prefix, uri in element.nsmap.items() if prefix}

    def _properties(self) -> Iterator[tuple[str, list[str]]]:
        for subject in self._rdf.iterchildren(etree.Element):
            yield from ((tag, [value]) for tag, value in subject.items())
            yield from ((child.tag, list(child.itertext())) for child in subject.iterchildren(etree.Element))

    def _replace(self, name: str) -> etree._Element:
        """An empty element, in place of every form that the property had."""
        self.remove(name)
        subject = self._rdf.find(f"{_RDF}Description")
        if subject is None:
            subject = etree.SubElement(self._rdf, f"{_RDF}Description", {f"{_RDF}about": ""})
        prefix = name.partition(":")[0]
        return etree.SubElement(subject, _tag(name), nsmap={prefix: NAMESPACES[prefix]})

    def _set_list(self, name: str, values: Sequence[str]) -> None:
        items = etree.SubElement(self._replace(name), _RDF + _LISTS[name])
        for value in values:
            etree.SubElement(items, f"{_RDF}li").text = _NOT_IN_XML.sub("", value)

    def _set_default_language(self, name: str, text: str) -> None:
        items = self._rdf.iterfind(f"*/{name}/rdf:Alt/rdf:li", NAMESPACES)
        old = {item.get(_LANGUAGE, "x-default"): item.text or "" for item in items}
        # The default is often repeated under its real language, and the two must agree.
        kept = {k: v for k, v in old.items() if v != old.get("x-default") and not is_placeholder(v)}
        alternatives = etree.SubElement(self._replace(name), f"{_RDF}Alt")
        for language in dict.fromkeys(["x-default", *old]):
            item = etree.SubElement(alternatives, f"{_RDF}li", {_LANGUAGE: language})
            item.text = kept.get(language, _NOT_IN_XML.sub("", text))


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _remove(subject: etree._Element, tags: set[str]) -> None:
    for tag in tags.intersection(subject.keys()):
        del subject.attrib[tag]
    for child in [child for child in subject if child.tag in tags]:
        subject.remove(child)
