"""What a stored model keeps for after it is deployed: its errors, and corrections from new labels."""

from seawall.models.deployed._conformal import conformal_threshold
from seawall.models.deployed._correction import Correction, terms_of
from seawall.models.deployed._errors import Errors, Spread
