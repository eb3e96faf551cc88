"""The description in an XMP sidecar. Everything else in the file stays: ratings, tags, edits."""

import re

from lxml import etree

from grouptalk.datasets.charsets import decode
from grouptalk.errors import InvalidInput

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
}
_RDF = f"{{{_NAMESPACES['rdf']}}}"
_DESCRIPTION = f"{{{_NAMESPACES['dc']}}}description"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>
</x:xmpmeta>
<?xpacket end="w"?>"""


class Xmp:
    def __init__(self, content: bytes, name: str) -> None:
        """`content` is empty for a sidecar that does not exist yet; `name` is for messages."""
        remedy = "It was left as it is: repair or remove it."
        decoded = decode(content)
        if decoded is None or decoded.is_guess:  # XMP is always Unicode
            raise InvalidInput(f"{name} is not XMP in UTF-8. {remedy}", code="unreadable_sidecar")
        text = decoded.text.strip(" \t\r\n\0") or _EMPTY  # editors and cameras leave padding
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, strip_cdata=False)
        try:
            self._tree = etree.fromstring(text.encode(), parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise InvalidInput(
                f"{name} is not XMP ({error.msg}). {remedy}", code="unreadable_sidecar"
            ) from error
        rdf = next(self._tree.iter(f"{_RDF}RDF"), None)
        if rdf is None:
            raise InvalidInput(f"{name} is XML, but not XMP. {remedy}", code="unreadable_sidecar")
        self._rdf = rdf

    @property
    def has_description(self) -> bool:
        # Photo managers show either property, and XMP lets each be an element or an attribute.
        forms = "(*/dc:description | */@dc:description | */tiff:ImageDescription | */@tiff:ImageDescription)"
        return bool(self._rdf.xpath(f"{forms}[normalize-space()]", namespaces=_NAMESPACES))

    def with_description(self, text: str) -> bytes:
        """The whole file, with `text` as its default description. Translations are kept."""
        alternatives = self._alternatives()
        default = next((item for item in alternatives if item.get(_LANGUAGE) == "x-default"), None)
        if default is None:
            default = etree.Element(f"{_RDF}li", {_LANGUAGE: "x-default"})
            alternatives.insert(0, default)
        # The default is often repeated under its real language, and the two must agree.
        for item in [item for item in alternatives.iter(f"{_RDF}li") if item.text == default.text]:
            item.text = _NOT_IN_XML.sub("", text)
        return bytes(etree.tostring(self._tree, encoding="UTF-8", xml_declaration=False)) + b"\n"

    def _alternatives(self) -> etree._Element:
        """The description's list of languages, made when it is missing or has another form."""
        alternatives = self._rdf.find("*/dc:description/rdf:Alt", _NAMESPACES)
        if alternatives is not None:
            return alternatives
        subjects = self._rdf.findall(f"{_RDF}Description") or [
            etree.SubElement(self._rdf, f"{_RDF}Description", {f"{_RDF}about": ""})
        ]
        for subject in subjects:
            subject.attrib.pop(_DESCRIPTION, None)
            for plain in subject.findall(_DESCRIPTION):
                subject.remove(plain)
        description = etree.SubElement(subjects[0], _DESCRIPTION, nsmap={"dc": _NAMESPACES["dc"]})
        return etree.SubElement(description, f"{_RDF}Alt")
