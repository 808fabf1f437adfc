"""A second look at every pixel, where a few carry much of the cost.

The survey judges pixels by Euclidean distance on their channels. A high power, whitening or a
logarithm can make far more of a colour that it found ordinary.
"""

from functools import partial

from chromaseg.engine.labelling import Labeller
from chromaseg.engine.lloyd import descend
from chromaseg.engine.reduce import Cloud, joined
from chromaseg.jit import Bytes, Floats
from chromaseg.pool import Member, Pool
from chromaseg.space import Space
from chromaseg.strays import Strays, set_apart
from chromaseg.survey import LOOKING, UNSURE

# A pixel is in the tail if it costs this many times the mean.
_FAR = 16
_ROUNDING = 1e-24
_QUOTA = 8000
_WORTH_REFITTING = 0.0015


def _tail(space: Space, centers: Floats, limit: float, quota: int, member: Member) -> Strays:
    return set_apart(Labeller(space, centers, member.prepared_range, None, limit), quota, member)[0]


def _would_move(space: Space, centers: Floats, colors: Cloud) -> bool:
    cloud, start = Cloud(space.points(colors.points), colors.weights), centers[None].copy()
    before, after = (
        descend(cloud, start, space.metric, space.settings.p, 1e-3, rounds)[0] for rounds in (0, 2)
    )
    return after < before * (1 - _WORTH_REFITTING)


def second_look(
    pool: Pool, space: Space, centers: Floats, colors: Cloud, costs: Floats
) -> tuple[Cloud | None, Bytes | None]:
    """Return better colours to fit on, or else the labels if the look has made them.

    ``costs`` are those of the ``colors`` that the centres were fitted on.
    """
    weights = colors.weights
    shares = weights * costs / ((total := (weights * costs).sum()) or 1)
    unsure = (shares * shares * (1 - 1 / weights)).sum() > UNSURE**2
    steep, short = any(part.steep for part in space.settings.parts), len(centers) < space.settings.k
    if weights.max() == 1 or not (unsure or steep or short):
        return None, None
    limit, quota = _FAR * total / weights.sum() + _ROUNDING, max(32, _QUOTA // len(pool.entries))
    parts, actual, labels = [], 0.0, None
    for strays in pool.each(partial(_tail, space, centers, limit, quota), LOOKING):
        parts.append(strays.cloud)
        actual += strays.cost
        labels = strays.labels if pool.only else None
    near = costs <= limit
    if not unsure and abs(actual - total * shares[~near].sum()) <= UNSURE * total:
        return None, labels
    better = joined([*parts, Cloud(colors.points.compress(near, axis=1), weights[near])])
    return (better, None) if short or _would_move(space, centers, better) else (None, labels)
