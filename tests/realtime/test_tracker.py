from collections import defaultdict

import numpy as np
import pytest

from benchmarks.traffic import SIZE
from realtime.analytics.floor import FloorMap
from realtime.analytics.geometry import Area
from realtime.analytics.tracker import MAX_LOST, NO_TRACK, Tracker
from tests.support.stage import CORNERS, along, box, frames
from training.simulator.camera import Camera


def ids_by_thing(cast, seconds, strong=lambda time_s: True, **noise):
    tracker, ids = Tracker(), defaultdict(set)
    for frame in frames(cast, seconds, **noise):
        found = tracker.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong & strong(frame.time_s))
        for thing, track_id in zip(frame.identity, found.tolist(), strict=True):
            ids[thing] |= {track_id} - {NO_TRACK}
    return [ids[thing] for thing in sorted(ids)]


@pytest.mark.parametrize("fps", [3, 5, 15, 30, 60])
def test_walkers_who_pass_each_other_and_a_stack_keep_their_ids(fps):
    def cast(t):
        stack = [box("pallet", 2, 9, raised=0.3 * level) for level in range(5)]
        return [
            box("worker", 0.5 + 1.5 * t, 4),
            box("worker", 7.5 - 1.5 * t, 4.6),
            box("goods", 0.5 + 1.5 * t, 4),
            *stack,
        ]

    ids = ids_by_thing(cast, 4.5, fps=fps)
    assert all(len(each) == 1 for each in ids) and len(set.union(*ids)) == 8


def test_a_track_outlasts_an_occlusion_and_a_parked_one_a_long_one():
    def cast(t):
        return [t < 7 and not 2 < t < 3.5 and box("worker", 0.5 + t, 4), not 2 < t < 40 and box("pallet", 4, 8)]

    assert [len(each) for each in ids_by_thing(cast, 42, fps=5)] == [1, 1]


@pytest.mark.parametrize("fps", [5, 30])
def test_a_walker_who_pauses_and_sets_off_unseen_keeps_their_id(fps):
    def cast(t):
        return [not 4 < t < 4.8 and box("worker", *along(t, (0, 1, 4), (2, 3, 4), (4, 3, 4), (7, 6.5, 4)))]

    assert ids_by_thing(cast, 7, fps=fps, missed=0) == [{1}]


def test_weak_boxes_continue_a_track_but_start_none():
    def cast(t):
        return [box("worker", 0.5 + t, 4), t > 2 and box("worker", 4, 10)]

    assert ids_by_thing(cast, 7, strong=lambda t: t < 1, missed=0) == [{1}, set()]


def test_dead_tracks_are_dropped():
    tracker, rng = Tracker(), np.random.default_rng(0)
    for step in range(1500):
        if step % 6 == 0:
            corners = rng.uniform(0, 1000, (30, 2))
        ids = tracker.update(step / 5, SIZE, np.hstack([corners, corners + 10]), np.zeros(30, int), np.ones(30, bool))
        assert len(tracker.tracks.id) <= MAX_LOST + 60
    assert ids.max() > 5000


def test_any_boxes_give_distinct_ids_and_no_nan():
    tracker, rng, time_s = Tracker(), np.random.default_rng(0), 0.0
    for _ in range(300):
        count, time_s = rng.integers(12), time_s + rng.choice([0, 0.03, 1, 9])
        xyxy = np.sort(rng.choice([0.0, 1, 50, 51, 400], (count, 2, 2)), axis=1).reshape(-1, 4)
        with np.errstate(all="raise"):
            ids = tracker.update(time_s, SIZE, xyxy, rng.integers(2, size=count), rng.random(count) < 0.8)
        assert len(set(ids[ids != NO_TRACK])) == (ids != NO_TRACK).sum()


@pytest.mark.parametrize("origin", [0, 5_400_000])
def test_a_fitted_floor_undoes_any_camera(origin):
    rng = np.random.default_rng(0)
    for _ in range(30):
        camera = Camera((0, -2, rng.uniform(3, 9)), rng.uniform(-0.3, 0.3), rng.uniform(0.3, 0.9), 1.3)
        world = np.array([[-3, 4], [3, 4], [3, 11], [-3, 11], [0, 6], [1, 9]]) + rng.normal(0, 0.3, (6, 2))
        seen = camera.project(np.column_stack([world, np.zeros(6)]), SIZE)[:, :2] / SIZE
        floor = FloorMap.fit(seen[:5], world[:5] + origin)
        assert floor.to_metres(seen) == pytest.approx(world + origin, abs=0.01) and floor.residuals_m.max() < 0.01
        assert np.isnan(floor.to_metres(np.array([0.5, -3.0]))).all()


def test_a_mismeasured_point_shows_in_the_residual():
    floor = FloorMap.fit([*CORNERS, (0.5, 0.95)], [*CORNERS.values(), (4.6, 0)])
    assert "(point 5)" in floor.describe() and 0.2 < floor.residuals_m.max() < 0.6


IMAGE, METRES = list(CORNERS), list(CORNERS.values())


@pytest.mark.parametrize(
    ("image", "metres", "cause"),
    [
        (IMAGE[:3], METRES[:3], "four or more"),
        ([*IMAGE[:3], (0.5, 0.95)], METRES, "collinear in the picture"),
        (IMAGE, [*METRES[:3], (4, 0)], "collinear on the floor"),
        ([*IMAGE[:3], IMAGE[0]], METRES, "collinear"),
        ([IMAGE[0]] * 4, METRES, "collinear"),
        ([(x / 10, 0.5) for x in range(6)] + [(0.5, 0.9)], [(x, x * x) for x in range(7)], "collinear"),
        (IMAGE, [METRES[i] for i in (0, 1, 3, 2)], "crossed"),
        (IMAGE, [METRES[i] for i in (0, 2, 1, 3)], "crossed"),
        ([*IMAGE, (0.5, 0.583)], [*(METRES[i] for i in (0, 1, 3, 2)), (4, 6)], "crossed"),
    ],
)
def test_points_that_fit_no_floor_are_refused(image, metres, cause):
    with pytest.raises(ValueError, match=cause):
        FloorMap.fit(image, metres)


def test_an_area_holds_what_opencv_says_it_does():
    import cv2

    rng = np.random.default_rng(0)
    for _ in range(30):
        angles = np.sort(rng.uniform(0, 2 * np.pi, 7))
        polygon = 0.5 + rng.uniform(0.1, 0.5, (7, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        points = rng.random((50, 2))
        inside = [cv2.pointPolygonTest(np.float32(polygon), point, False) > 0 for point in points.tolist()]
        assert Area(polygon).holds(points).tolist() == inside
