"""DROSD's rules, with their constants measured."""

from seawall.optim import AscentAverse, AveragedNorm, FixedLength, MomentSet, WassersteinBall, WassersteinPenalty

PLAIN_RULES = [WassersteinPenalty(), WassersteinPenalty(p=1.5), AveragedNorm(), FixedLength(0.02)]
SPREAD_RULES = [
    WassersteinBall(),
    MomentSet(gamma1=1, gamma2=1),
    MomentSet(gamma1=0.1, gamma2=1, covariance="full"),
    AscentAverse(weight=1, radius=0),
]
RULES = PLAIN_RULES + SPREAD_RULES
