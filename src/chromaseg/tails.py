"""A second look at every pixel, where a few carry much of the cost.

The survey judges pixels by Euclidean distance on their channels. A high power, whitening or a
logarithm can make far more of a colour that it found ordinary.
"""

from functools import partial

from chromaseg.engine.labelling import Labeller
from chromaseg.engine.lloyd import descend
from chromaseg.engine.reduce import Cloud, joined
from chromaseg.jit import Bytes, Floats
from chromaseg.members import Member
from chromaseg.pool import Pool
from chromaseg.space import Space
from chromaseg.strays import ROUNDING, Strays, raised, set_apart
from chromaseg.survey import LOOKING, UNSURE

# A pixel is in the tail if it costs this many times the mean.
_FAR = 16
_QUOTA = 8000
_WORTH_REFITTING = 0.0015


def _tail(space: Space, centers: Floats, limit: float, keep_labels: bool, member: Member) -> Strays:
    labeller = Labeller(space, centers, member.prepared_range, None, limit)
    return set_apart(labeller, _QUOTA, keep_labels, member)[0]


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
    rescaled = space.metric.whitens or space.settings.standardize
    steep = rescaled or any(part.steep for part in space.settings.parts)
    short = len(centers) < space.settings.k
    if weights.max() == 1 or not (unsure or steep or short):
        return None, None
    limit = raised(_FAR * total / weights.sum() + ROUNDING, costs, weights, pool)
    alone = pool.only is not None
    tails = list(pool.each(partial(_tail, space, centers, limit, alone), LOOKING))
    actual, labels = sum(tail.cost for tail in tails), tails[0].labels
    near = costs <= limit
    unforeseen = actual - total * shares[~near].sum()
    if not unsure and abs(unforeseen) <= UNSURE * total:
        return None, labels
    rest = Cloud(colors.points.compress(near, axis=1), weights[near])
    better = joined([*(tail.cloud for tail in tails), rest])
    # A tail that costs as much as part of a cluster may deserve a centre, which no round would give it.
    refit = short or 4 * unforeseen > total / len(centers) or _would_move(space, centers, better)
    return (better, None) if refit else (None, labels)
