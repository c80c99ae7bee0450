"""Where people and vehicles have been on the floor, and how fast they go: lines fitted through jittery boxes."""

from dataclasses import dataclass

import numpy as np

from realtime.analytics.geometry import Flags, Floats, Indices, cross, length
from realtime.analytics.scene import Scene

# Speeds are fitted over this many frames, within these times; positions over half as many.
FRAMES, SHORTEST_S, LONGEST_S = 10, 1.3, 2.0
POSITION_WINDOW = 0.6
# Faster frames than this add cost and no accuracy.
MIN_INTERVAL_S = 0.025
MIN_TRAVEL_M, MIN_NOISE_M, SIGNIFICANT = 0.35, 0.03, 4.0
# Each half of the path, and each end of the box, must show this share of the speed.
STEADY_SHARE = 0.3
MOVING_HELD_S = 0.8
# What has kept its place for this long must leave it before it counts as moving.
SETTLED_S = 4.0
# A speed may be too high by some standard errors, and in a turn, where the box stretches and so outruns the vehicle,
# by a share of how fast it stretches beyond its noise.
NOISE_DOUBT, TURN_DOUBT, STRETCH_NOISE = 1.5, 0.6, 5.0
# How far from the middle of a track's sightings its line is trusted, how far fully, and how fast it errs between.
REACH_S, SURE_REACH_S, REACH_DOUBT_MPS = 0.5, 0.1, 1.0


@dataclass(frozen=True, slots=True)
class Motion:
    """For the scene's `rows`. NaN stands for unknown.

    `base_m` is (n, 2, 2), the ends of a box's bottom edge `lag_s` ago, where frames on both sides steady it, and
    `drift_mps` is how they were moving then. `base_doubt_m` grows where those frames lie to one side.
    The rest is fitted over a longer time, `span_s`. `steady` is false where a box only jitters, jumps or changes
    shape; `moving` is `steady` held for a moment.
    """

    rows: Indices
    lag_s: float
    interval_s: float
    base_m: Floats
    base_doubt_m: Floats
    drift_mps: Floats
    velocity_mps: Floats
    span_s: Floats
    speed_mps: Floats
    speed_doubt_mps: Floats
    swerve_mps: Floats
    steady: Flags
    moving: Flags


class Paths:
    def __init__(self) -> None:
        self.lag_s = 0.0
        self._ids = np.empty(0, np.int64)
        self._times = np.empty(0)
        self._bases = np.empty((0, 0, 4))
        self._steady_s = np.empty(0)

    def update(self, scene: Scene) -> Motion:
        now = scene.time_s
        rows = np.flatnonzero((scene.person | scene.vehicle) & (now - scene.seen_s <= LONGEST_S))
        self._record(scene, rows)
        ago = self._times - now
        interval_s = -float(ago[0]) / max(1, len(ago) - 1)
        window_s = min(max(FRAMES * interval_s, SHORTEST_S), LONGEST_S)
        lag_s = self.lag_s = POSITION_WINDOW * window_s / 2

        known = np.isfinite(self._bases[..., 0] + self._bases[..., 2])
        whole = known & (ago >= -window_s)
        middle = (whole @ ago / np.maximum(whole.sum(axis=1), 1))[:, None]
        windows = np.stack([whole, whole & (ago < middle), whole & (ago >= middle), known & (ago >= -2 * lag_s)], 1)
        origin = 0 if scene.floor is None else np.tile(scene.floor.origin_m, 2)
        count, time, spread, mean, slope, scatter = _fit_lines(
            ago, np.where(known[..., None], self._bases - origin, 0), windows
        )

        ends = slope.reshape(-1, 4, 2, 2)
        velocity = (ends[:, :, 0] + ends[:, :, 1]) / 2
        speed = length(velocity[:, 0])
        error = np.maximum(scatter[:, 0], MIN_NOISE_M) / np.sqrt(spread[:, 0])
        parts = np.concatenate([velocity[:, 1:3], ends[:, 0]], axis=1)
        in_step = ((parts * velocity[:, :1]).sum(axis=2) > STEADY_SHARE * speed[:, None] ** 2).all(axis=1)
        span = np.sqrt(12 * spread[:, 0] / np.maximum(count[:, 0], 1))
        steady = in_step & (speed * span > MIN_TRAVEL_M) & (speed > SIGNIFICANT * error)
        steady &= now - scene.moved_s[rows] < SETTLED_S
        self._steady_s[steady] = now
        stretch = length(ends[:, :3, 1] - ends[:, :3, 0]) - STRETCH_NOISE * error[:, None] * [0.35, 1, 1]
        swerve = np.abs(cross(velocity[:, 1], velocity[:, 2])) / np.maximum(speed, 1e-6)
        doubt = NOISE_DOUBT * error + TURN_DOUBT * stretch.max(axis=1).clip(0)

        # A few frames give a poor slope, so the longer line's is used to carry them to the moment in question.
        drift = np.where((count[:, 3] >= 5)[:, None], slope[:, 3], slope[:, 0])
        shift = np.where((count[:, 3] >= 2) & (np.abs(lag_s + time[:, 3]) <= REACH_S), -lag_s - time[:, 3], np.nan)
        base = (mean[:, 3] + origin + drift * shift[:, None]).reshape(-1, 2, 2)
        moving = now - self._steady_s <= MOVING_HELD_S
        drift = drift.reshape(-1, 2, 2)
        base_doubt = REACH_DOUBT_MPS * (np.abs(shift) - SURE_REACH_S).clip(0)
        return Motion(
            rows, lag_s, interval_s, base, base_doubt, drift, velocity[:, 0], span, speed, doubt, swerve, steady, moving
        )

    def _record(self, scene: Scene, rows: Indices) -> None:
        ids = scene.id[rows]
        if not np.array_equal(ids, self._ids):
            was = {track_id: index for index, track_id in enumerate(self._ids.tolist())}
            source = np.array([was.get(track_id, -1) for track_id in ids.tolist()], np.intp)
            self._bases = np.concatenate([self._bases, np.full((1, len(self._times), 4), np.nan)])[source]
            self._steady_s, self._ids = np.append(self._steady_s, -np.inf)[source], ids
        if len(self._times) and scene.time_s - self._times[-1] < MIN_INTERVAL_S:
            return
        # A rider's box doesn't reach the floor. A vehicle that seems hidden may be leaving, and would seem to leap.
        usable = (scene.seen & ~scene.riding & ~(scene.vehicle & scene.hidden))[rows, None]
        latest = np.where(usable, scene.base_m[rows].reshape(-1, 4), np.nan)
        first = self._times.searchsorted(scene.time_s - LONGEST_S)
        self._times = np.append(self._times[first:], scene.time_s)
        self._bases = np.concatenate([self._bases[:, first:], latest[:, None]], axis=1)


def _fit_lines(times: Floats, values: Floats, windows: Flags) -> tuple[Floats, ...]:
    """Least squares for (n, k, 4) values at (k,) times, in each of (n, w, k) windows.

    Gives (n, w) counts, mean times and sums of squared times about those; (n, w, 4) means and slopes; and the
    (n, w) scatter about the lines. What a window holds too few frames for is NaN.
    """
    weights = windows.astype(float)
    count = weights.sum(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        time = weights @ times / count
        centred = weights * (times - time[..., None])
        spread = np.where(count >= 2, (centred * centred).sum(axis=2), np.nan)
        mean, slope = weights @ values / count[..., None], centred @ values / spread[..., None]
        squares = (weights @ (values * values)) - count[..., None] * mean**2 - spread[..., None] * slope**2
        scatter = np.sqrt(np.abs(squares.sum(axis=2)) / np.where(count >= 3, 4 * (count - 2), np.nan))
    return count, time, spread, mean, slope, scatter
