"""ByteTrack's two-stage matching, per class, driven by timestamps.

Boxes are matched by how likely each is under a track's prediction rather than by overlap, since a walker's boxes
barely overlap at 3 fps. The likelihood has heavy tails, so a box that is suddenly half hidden still finds its track.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from realtime.analytics.geometry import Flags, Floats, Indices, girth

NO_TRACK = -1
# Noise, in sides of the box. Motion is in its longer side, about 1.5 m for all that moves in a warehouse.
JITTER, JITTER_PX = 0.04, 1.0
FIRST_SPEED, ACCELERATION = 1.3, 0.55
# A box's size changes more slowly than its place.
AGILITY = np.array([[1, 0, 0.35, 0], [0, 1, 0, 0.5]])
TAIL, TEMPER = 4.0, 2.0
MAX_COST, MAX_WEAK_COST = 5.0, -2.0
# A parked thing is remembered for long, so that it isn't counted again after something has stood in front of it.
TENTATIVE_S, LOST_S, PARKED_LOST_S = 0.8, 3.0, 60.0
PARKED_AFTER_S = 0.8
# What moved a moment ago may only have paused, or be coming towards the camera, so at first it is followed as usual.
PAUSE_S, COAST_S = 10.0, 1.0
# What was moving out of the picture is gone, and its track must not take the next thing that comes in.
# On its way out a box only shrinks, so at the edge it takes longer to be sure that a thing is parked.
LEFT_S, LEAVING_S = 1.1, 15.0
# A box this near the frame's edge, as a share of its height, may go on beyond it.
EDGE_SHARE = 0.008
MAX_LOST = 400
SUPPORT_S = 1.5
SLACK, SLACK_PX, RECEDED = 0.15, 2.0, 0.87

_TO_CENTRE_SIZE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_TO_CORNERS = np.linalg.inv(_TO_CENTRE_SIZE)
_OUTWARDS = np.array([-1, -1, 1, 1])


class Tracks:
    """Parallel arrays, a row a track, oldest first. Each of centre x, y, width and height has a Kalman filter.

    `id` is `NO_TRACK` until a second sighting. `box` is the last one as it was detected. `rest` follows the track
    only once it has left its place, which neither jitter nor being partly hidden does; `moved_s` is when it last did.
    `support` is the share of the last moments in which it had a strong box.
    """

    def __init__(self, xyxy: Floats, class_id: Indices, time_s: float) -> None:
        self.id, self.class_id = np.full(len(xyxy), NO_TRACK), class_id
        self.born_s, self.seen_s, self.moved_s = (np.full(len(xyxy), time_s) for _ in range(3))
        self.box, self.rest, self.support = xyxy.copy(), xyxy.copy(), np.zeros(len(xyxy))
        self.value = xyxy @ _TO_CENTRE_SIZE
        self.rate, self.covariance = np.zeros_like(xyxy), np.zeros_like(xyxy)
        self.value_variance = _jitter_variance(self.value)
        self.rate_variance = (FIRST_SPEED * _motion_scale(self.value)) ** 2

    def keep(self, rows: Flags) -> None:
        vars(self).update({name: column[rows] for name, column in vars(self).items()})

    def extend(self, more: "Tracks") -> None:
        vars(self).update({name: np.concatenate([own, vars(more)[name]]) for name, own in vars(self).items()})

    @property
    def xyxy(self) -> Floats:
        """Smoothed, or predicted for a track that is out of sight."""
        return np.asarray(self.value @ _TO_CORNERS)

    @property
    def parked(self) -> Flags:
        return np.asarray(self.seen_s - self.moved_s >= PARKED_AFTER_S)


class Tracker:
    def __init__(self) -> None:
        self._next_id = 1
        self.clear()

    def clear(self) -> None:
        self.tracks = Tracks(np.empty((0, 4)), np.empty(0, np.intp), 0)
        self._time_s: float | None = None

    def update(
        self, time_s: float, size: tuple[int, int], xyxy: Floats, class_id: Indices, strong: Flags
    ) -> NDArray[np.int64]:
        """Each box's track id. Times must not fall. Only `strong` boxes start tracks; the others can continue one."""
        tracks, first = self.tracks, self._time_s is None
        elapsed_s = 0.0 if self._time_s is None else time_s - self._time_s
        if self._time_s is not None:
            self._forget(self._time_s, time_s, size)
            self._predict(elapsed_s, self._time_s)
        self._time_s = time_s

        measured = xyxy @ _TO_CENTRE_SIZE
        rows, boxes, cost = self._candidates(measured, class_id)
        # Summed as likelihoods, so that a whole stack never shifts by one just to make one more match.
        likelihood, owner = np.exp(-cost / TEMPER), np.full(len(xyxy), NO_TRACK)
        _assign(owner, rows, boxes, likelihood * (strong[boxes] & (cost < MAX_COST)))
        kept = np.exp(-elapsed_s / SUPPORT_S)
        tracks.support *= kept
        tracks.support[owner[owner != NO_TRACK]] += 1 - kept
        if not strong.all():
            free = tracks.id != NO_TRACK
            free[owner[owner != NO_TRACK]] = False
            _assign(owner, rows, boxes, likelihood * (free[rows] & ~strong[boxes] & (cost < MAX_WEAK_COST)))
        matched = owner != NO_TRACK
        self._correct(owner[matched], xyxy[matched], measured[matched], time_s)
        if (new := strong & ~matched).any():
            owner[new] = len(tracks.id) + np.arange(new.sum())
            tracks.extend(Tracks(xyxy[new], class_id[new], time_s))

        named = owner[new if first else matched]
        named = named[tracks.id[named] == NO_TRACK]
        tracks.id[named] = self._next_id + np.arange(len(named))
        self._next_id += len(named)
        return np.append(tracks.id, NO_TRACK).astype(np.int64).take(owner)

    def _forget(self, last_s: float, time_s: float, size: tuple[int, int]) -> None:
        tracks = self.tracks
        reached = np.maximum(tracks.xyxy * _OUTWARDS, tracks.box * _OUTWARDS) + EDGE_SHARE * size[1] >= [0, 0, *size]
        leaving = reached.any(axis=1) & (tracks.seen_s - tracks.moved_s < LEAVING_S)
        patience = np.where(leaving, LEFT_S, np.where(tracks.parked, PARKED_LOST_S, LOST_S))
        patience[tracks.id == NO_TRACK] = TENTATIVE_S
        lost = tracks.seen_s < last_s
        alive = ~lost | (time_s - tracks.seen_s <= patience)
        if (excess := (lost & alive).sum() - MAX_LOST) > 0:
            alive[np.argsort(np.where(alive, tracks.seen_s, np.inf))[:excess]] = False
        if not alive.all():
            tracks.keep(alive)

    def _predict(self, elapsed_s: float, last_s: float) -> None:
        tracks = self.tracks
        # What stood still when it was last seen is looked for where it stood.
        paused = (tracks.moved_s > tracks.born_s) & (tracks.seen_s - tracks.moved_s < PAUSE_S)
        waiting = tracks.parked & (tracks.seen_s + paused * COAST_S < last_s)
        step = np.where(waiting, 0.0, elapsed_s)[:, None]
        noise = (ACCELERATION * _motion_scale(tracks.value)) ** 2 * step
        tracks.value[:, :2] += tracks.rate[:, :2] * step
        tracks.value[:, 2:] = np.maximum(tracks.value[:, 2:] + tracks.rate[:, 2:] * step, 0.9 * tracks.value[:, 2:])
        tracks.value_variance += step * (2 * tracks.covariance + step * (tracks.rate_variance + noise / 3))
        tracks.covariance += step * (tracks.rate_variance + noise / 2)
        tracks.rate_variance += noise
        if waiting.any():
            tracks.value[waiting], tracks.rate[waiting] = tracks.rest[waiting] @ _TO_CENTRE_SIZE, 0
            tracks.value_variance[waiting], tracks.covariance[waiting] = _jitter_variance(tracks.value[waiting]), 0

    def _candidates(self, measured: Floats, class_id: Indices) -> tuple[Indices, Indices, Floats]:
        """The (track, box) pairs of one class that are within reach, and each one's negative log-likelihood."""
        tracks = self.tracks
        spread = np.sqrt(tracks.value_variance + _jitter_variance(tracks.value))
        reach = 3 * spread[:, :2] + tracks.value[:, 2:] / 2
        # Each track reaches a run of the boxes, once those are sorted from left to right.
        order = measured[:, 0].argsort()
        x = measured[order, 0]
        begin = x.searchsorted(tracks.value[:, 0] - reach[:, 0])
        counts = x.searchsorted(tracks.value[:, 0] + reach[:, 0]) - begin
        rows = np.repeat(np.arange(len(counts)), counts)
        boxes = order[np.arange(len(rows)) + np.repeat(begin - counts.cumsum() + counts, counts)]
        near = np.abs(measured[:, 1][boxes] - tracks.value[:, 1][rows]) <= reach[:, 1][rows]
        near &= class_id[boxes] == tracks.class_id[rows]
        rows, boxes = rows[near], boxes[near]
        surprise = np.log1p(((measured[boxes] - tracks.value[rows]) / spread[rows]) ** 2 / TAIL).sum(axis=1)
        vagueness = np.log(spread / np.maximum(girth(tracks.xyxy), 1)[:, None]).sum(axis=1)
        return rows, boxes, (TAIL + 1) / 2 * surprise + vagueness[rows]

    def _correct(self, rows: Indices, xyxy: Floats, measured: Floats, time_s: float) -> None:
        tracks = self.tracks
        value, variance, covariance = tracks.value[rows], tracks.value_variance[rows], tracks.covariance[rows]
        total = variance + _jitter_variance(measured)
        pull = (measured - value) / total
        value += variance * pull
        tracks.value[rows], tracks.box[rows], tracks.seen_s[rows] = value, xyxy, time_s
        tracks.rate[rows] += covariance * pull
        tracks.rate_variance[rows] -= covariance**2 / total
        tracks.value_variance[rows] = variance * (1 - variance / total)
        tracks.covariance[rows] = covariance * (1 - variance / total)

        rest, smoothed = tracks.rest[rows], value @ _TO_CORNERS
        slack = (SLACK * girth(rest) + SLACK_PX)[:, None]
        outside = np.minimum((xyxy - rest) * _OUTWARDS, (smoothed - rest) * _OUTWARDS) > slack
        # Seen from its own height, a thing that goes away only shrinks, but then it does so both ways alike.
        shrunk = measured[:, 2:] / np.maximum(rest[:, 2:] - rest[:, :2], 1e-6)
        smaller = np.maximum(value[:, 2:], measured[:, 2:]) < RECEDED * (rest[:, 2:] - rest[:, :2])
        receding = smaller[:, 0] & smaller[:, 1] & (np.abs(shrunk[:, 0] - shrunk[:, 1]) < 0.1)
        moved = outside.any(axis=1) | receding
        tracks.rest[rows[moved]], tracks.moved_s[rows[moved]] = smoothed[moved], time_s


def _jitter_variance(centre_size: Floats) -> Floats:
    return np.asarray(np.square(centre_size[:, [2, 3, 2, 3]] * (JITTER * np.array([1, 1, 2, 2])) + JITTER_PX))


def _motion_scale(centre_size: Floats) -> Floats:
    """The view that flattens a box flattens its way up and down the picture too."""
    width, height = centre_size[:, 2], centre_size[:, 3]
    sides = np.column_stack([np.maximum(width, height), np.minimum(height * 1.5, np.sqrt(width * height))])
    return np.asarray(sides @ AGILITY)


def _assign(owner: Indices, rows: Indices, boxes: Indices, gain: Floats) -> None:
    """Give boxes the rows that gain most in all. Pairs without a rival, which most are, need no solver."""
    worthwhile = gain > 0
    rows, boxes, gain = rows[worthwhile], boxes[worthwhile], gain[worthwhile]
    rivalled = (np.bincount(rows)[rows] > 1) | (np.bincount(boxes)[boxes] > 1)
    owner[boxes[~rivalled]] = rows[~rivalled]
    if rivalled.any():
        rows, row_index = np.unique(rows[rivalled], return_inverse=True)
        boxes, box_index = np.unique(boxes[rivalled], return_inverse=True)
        gains = np.zeros((len(rows), len(boxes)))
        gains[row_index, box_index] = gain[rivalled]
        row_index, box_index = linear_sum_assignment(gains, maximize=True)
        won = gains[row_index, box_index] > 0
        owner[boxes[box_index[won]]] = rows[row_index[won]]
