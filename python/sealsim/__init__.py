"""What does a memory-protection scheme cost on your program, and does it hold?"""

from sealsim._core import VERSION as __version__

__all__ = ["__version__"]
