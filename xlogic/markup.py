"""XML from other people. A file with a DTD is refused, so no entity is ever resolved."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from xlogic.errors import ModelError


def parse_xml(content: bytes) -> Element:
    try:
        return fromstring(content.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise ModelError("it has a DTD, whose entities xlogic never resolves; remove the <!DOCTYPE>") from None
    except (ParseError, ValueError, LookupError) as error:
        raise ModelError(f"it is not well-formed XML; is it damaged or cut short? ({error})") from None
