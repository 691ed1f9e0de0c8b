"""`python -m runner.plugins` records the built-ins, as they are now, as the shipped ones."""

import json

from runner.plugins.shipped import MANIFEST, manifest

MANIFEST.write_text(json.dumps(manifest(), indent=2) + "\n")
