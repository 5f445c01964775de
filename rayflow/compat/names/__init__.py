"""Where TF1's names are, for those that are not in their namespace's own file.

Each namespace has a list of sources. A source is a module, for all of its public names, or a dict from names to what
`_lazy.load` is to load. A namespace without a file is made from its entry alone.
"""

from rayflow.compat.names import contrib, internal, public
from rayflow.compat.names.entries import Table

NAMESPACES: Table = {}
for _part in *public.PARTS, *contrib.PARTS, *internal.PARTS:
    for _namespace, _sources in _part.items():
        NAMESPACES.setdefault(_namespace, []).extend(_sources)
