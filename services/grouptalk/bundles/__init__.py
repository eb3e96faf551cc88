"""Model bundles: the only thing that training hands to serving."""

from grouptalk.bundles.bundle import Bundle
from grouptalk.bundles.catalog import SHIPPED_VERSIONS, shipped_path

__all__ = ["SHIPPED_VERSIONS", "Bundle", "shipped_path"]
