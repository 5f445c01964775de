"""TensorFlow's types of op that rayflow has in another form: older versions, and what it makes of simpler ops."""

from rayflow.interchange.translations import arrays, networks, sparse, state, tensor_arrays  # noqa: F401
from rayflow.interchange.translations.table import RENAMED as RENAMED
from rayflow.interchange.translations.table import TRANSLATIONS as TRANSLATIONS
