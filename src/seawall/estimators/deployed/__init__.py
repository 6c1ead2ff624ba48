"""What a stored model keeps for after it is deployed: its errors, and corrections from new labels."""

from seawall.estimators.deployed._conformal import conformal_threshold
from seawall.estimators.deployed._correction import Correction, terms_of
from seawall.estimators.deployed._errors import Errors, Spread
