"""The shipped models, as tests may rely on them."""

from grouptalk.bundles import SHIPPED_VERSIONS

QUICK_MODELS = ("general", "fast")
FAST_VERSION = SHIPPED_VERSIONS["fast"]
