"""recurbench: what a sequence architecture can learn, where it stops, and why.

The public names are those in __init__.pyi. Each loads on first use, so that a command which needs
no torch does not wait for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
