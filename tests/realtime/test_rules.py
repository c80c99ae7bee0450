import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.traffic import SIZE, Marks, Truth, final_events, noisy_detections
from realtime.analytics.analyser import Analyser
from realtime.config.rules import Roles, Rules
from tests.support.stage import FLOOR, along, box, driven, events_of, frames, image
from training.simulator.footage import CLASSES
from training.simulator.traffic import Traffic

NEAR = {"near_miss": {"distance_m": 2.0}}
LANE = [image(2.5, 1), image(5.5, 1), image(5.5, 11), image(2.5, 11)]
FORBIDDEN = {"zones": {"lane": {"polygon": LANE, "forbid": ["worker"]}}}
DOOR = {"lines": {"door": {"from": image(1, 4), "to": image(7, 4), "count": ["pallet"]}}}
each_rate = pytest.mark.parametrize("fps", [3, 5, 15, 60])


def passing(time_s):
    return driven(*along(time_s, (0, 0.5, 5), (4, 8, 5)))


@each_rate
@pytest.mark.parametrize("offset", [-1.2, 1.2], ids=["in front", "behind"])
def test_a_worker_in_front_of_or_behind_a_passing_truck_is_one_near_miss(fps, offset):
    (event,) = events_of(NEAR, lambda t: [*passing(t), box("worker", 5, 5 + offset)], 4, fps=fps, jitter=0.008)
    assert event.type == "near_miss" and len(event.track_ids) == 2
    assert event.details["distance_m"] == pytest.approx(1.2, abs=0.3)


@pytest.mark.parametrize("start", [0, 1.5], ids=["from the first frame", "newly found"])
def test_a_worker_first_seen_inside_the_trucks_box_is_a_pedestrian_once_left_behind(start):
    def cast(t):
        return [*driven(*along(t, (0, 3, 5), (3, 3, 5), (7, 8, 5))), t > start and box("worker", 3.6, 5.6)]

    (event,) = events_of(NEAR, cast, 8)
    assert event.details["distance_m"] == pytest.approx(0.6, abs=0.3)


def test_a_near_miss_is_raised_while_it_happens_with_the_time_to_contact():
    analyser = Analyser("dock", CLASSES, Rules.model_validate({"floor": FLOOR, **NEAR}), Roles())

    def cast(t):
        return [*driven(*along(t, (0, 4, 11), (5, 4, 3.5), (9, 4, 3.5))), box("worker", 4.5, 3)]

    changes = [
        (frame.time_s, event)
        for frame in frames(cast, 9)
        for event in analyser.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong).changes
    ]
    (raised_s, opened), (_, closed) = changes
    assert opened.end is None and 3.8 < raised_s < 4.8 and opened.start == pytest.approx(4, abs=0.3)
    assert opened.details["time_to_contact_s"] == pytest.approx(2 / 1.5, abs=0.4)
    assert closed.id == opened.id and closed.details["distance_m"] == pytest.approx(0.5, abs=0.2)


def test_the_closest_approach_counts_when_the_footage_ends_on_it():
    (event,) = events_of(NEAR, lambda t: [*driven(4, 11 - 2 * t), box("worker", 4.5, 3)], 3.7)
    assert event.details["distance_m"] == pytest.approx(0.7, abs=0.3) and event.end <= 3.7


def test_a_truck_that_turns_away_unseen_is_not_a_near_miss_by_its_old_course():
    def cast(t):
        truck = driven(*along(t, (0, 4, 11), (1.8, 4, 5.6), (3, 4, 5.6), (5, 4, 9)))
        return [box("worker", 4.2, 3), *(truck if not 1.8 < t < 3 else [])]

    assert events_of(NEAR, cast, 5, fps=30, missed=0, jitter=0.004) == []


def test_a_parked_truck_raises_nothing_even_while_others_hide_parts_of_it():
    def cast(t):
        name, (x1, y1, x2, y2) = box("forklift", 4, 5)
        hidden = {3: (x1 + 90, y1, x2, y2), 6: (x1, y1, x2, y2 - 50)}.get(int(t) % 8, (x1, y1, x2, y2))
        return [(name, hidden), box("worker", 4 + 2 * math.sin(t / 2), 4.2)]

    assert events_of(NEAR | {"speed_limit_mps": 0.5}, cast, 240, fps=5) == []


def test_a_driver_alone_for_an_hour_raises_nothing():
    def cast(t):
        way = t - 6 * (t // 40) - max(0, t % 40 - 34)
        return driven(4 + 5.5 * math.sin(way / 3), 6 + 4 * math.cos(way / 2.3))

    assert events_of(NEAR | FORBIDDEN | {"speed_limit_mps": 3}, cast, 3600, fps=3) == []


def test_a_driver_stays_one_while_the_detector_loses_the_truck():
    assert events_of(NEAR | FORBIDDEN, lambda t: driven(3 + t / 3, 5)[int(3 < t < 5) :], 7) == []


def test_a_driver_who_steps_down_is_a_pedestrian():
    def cast(t):
        x, y = along(t, (0, 0.5, 5), (2, 4, 5))
        down = np.clip(t - 4, 0, 1)
        return [box("forklift", x, y), box("worker", x, y - 0.5 * down, 0.7 * (1 - down), 1.1 + 0.6 * down)]

    (event,) = events_of(NEAR | FORBIDDEN, cast, 8)
    assert event.type == "zone_entry" and 4.3 < event.start < 5.6


def test_a_worker_who_climbs_on_and_drives_off_is_no_near_miss():
    def cast(t):
        x, y = along(t, (5, 3, 5), (8, 7, 5))
        up = np.clip(t - 3, 0, 1)
        return [box("forklift", x, y), box("worker", x - max(0, 3 - t), y - 0.3 * (1 - up), 0.7 * up, 1.7 - 0.6 * up)]

    assert events_of(NEAR, cast, 9) == []


def test_a_box_cut_off_by_the_frame_gives_no_position():
    assert events_of(NEAR, lambda t: [*driven(1 + t, 0.8), box("worker", 4, -2)], 6, jitter=0) == []


@each_rate
@pytest.mark.parametrize(("speed", "raised"), [(2.1, False), (3.3, True)])
def test_speeding_gives_the_peak(fps, speed, raised):
    def cast(t):
        return [*driven(0.3 + speed * t, 8), box("worker", 0.5 + 3.5 * t, 2)]

    found = events_of({"speed_limit_mps": 2.5}, cast, 7.5 / speed, fps=fps, jitter=0.008)
    assert [event.details["speed_mps"] for event in found] == [pytest.approx(speed, rel=0.1)] * raised


@each_rate
def test_each_entry_into_a_zone_is_one_event(fps):
    def cast(t):
        return [box("worker", *along(t, (0, 0.5, 4), (6, 7.5, 4), (12, 0.5, 4))), box("pallet", 4, 8)]

    first, second = events_of(FORBIDDEN, cast, 12, fps=fps)
    assert (first.details["zone"], first.details["class"]) == ("lane", "worker")
    assert (first.start, first.end, second.start) == pytest.approx((1.7, 4.3, 7.7), abs=0.7)


def test_standing_on_the_outline_or_a_flickering_false_person_is_one_event():
    assert len(events_of(FORBIDDEN, lambda t: [box("worker", 2.5, 4)], 120, fps=5, jitter=0.03)) == 1
    assert len(events_of(FORBIDDEN, lambda t: [t % 20 < 2 and box("worker", 4, 4)], 200, fps=5)) == 1


def test_one_stray_box_and_a_masked_one_raise_nothing():
    assert events_of(FORBIDDEN, lambda t: [int(t * 15) % 30 == 0 and box("worker", 4, 4)], 20, missed=0) == []
    mask = {"polygon": [image(3, 3), image(5, 3), image(5, 5), image(3, 5)]}
    assert events_of(FORBIDDEN | {"masks": {"poster": mask}}, lambda t: [box("worker", 4, 4)], 3) == []
    assert events_of(FORBIDDEN | {"masks": {"a": mask | {"classes": "pallet"}}}, lambda t: [box("worker", 4, 4)], 3)


def test_a_walkway_is_blocked_by_a_load_that_stays_but_not_by_one_on_a_rack_or_passing():
    rules = {"zones": {"walk": {"polygon": LANE, "blocked_after_s": 20}}}
    (event,) = events_of(rules, lambda t: [t < 60 and not 10 < t < 15 and box("pallet", 4, 4)], 80, fps=5)
    assert event.type == "zone_blocked" and (event.start, event.end) == pytest.approx((3, 60), abs=1)
    assert events_of(rules, lambda t: [t < 15 and box("pallet", 4, 4)], 40, fps=5) == []
    assert events_of(rules, lambda t: [box("pallet", 4, 6 + 4 * math.sin(t / 3))], 40, fps=5) == []
    (u, v) = np.array(image(4, 10)) * SIZE
    assert events_of(rules, lambda t: [("pallet", [u - 130, v - 40, u + 130, v])], 40, fps=5) == []


def test_occupancy_over_the_limit_is_one_event_with_its_peak():
    def cast(t):
        return [box("worker", 3, 3), 2 < t < 8 and box("worker", 5, 3), 4 < t < 6 and box("worker", 4, 9)]

    (event,) = events_of({"zones": {"lane": {"polygon": LANE, "max_occupancy": {"worker": 1}}}}, cast, 12)
    assert (event.type, event.details["count"], round(event.start), round(event.end)) == ("zone_occupancy", 3, 2, 8)


@each_rate
def test_crossings_have_their_direction_and_load(fps):
    def cast(t):
        down, up = along(t, (0, 2, 9), (5, 2, 1)), along(t, (2, 5, 1), (7, 5, 9))
        return [box("pallet", *down), box("goods", *down, raised=0.2), box("pallet", *up), box("worker", 3.5, 9 - t)]

    found = events_of(DOOR, cast, 7, fps=fps)
    assert [(each.details["direction"], each.details["loaded"]) for each in found] == [("in", True), ("out", False)]
    assert [each.start for each in found] == pytest.approx([3.1, 3.9], abs=0.4)


def test_going_round_the_end_of_a_line_is_no_crossing():
    assert events_of(DOOR, lambda t: [box("pallet", *along(t, (0, 4, 8), (3, 8, 6), (6, 8, 2), (9, 4, 2)))], 9) == []


def test_a_pallet_boxed_twice_crosses_once():
    def cast(t):
        name, (x1, y1, x2, y2) = box("pallet", 4, 8 - t)
        return [(name, (x1, y1, x2, y2)), t > 2 and (name, (x1 + 5, y1, (x1 + x2) / 2, y2))]

    assert len(events_of(DOOR, cast, 7)) == 1


@pytest.mark.parametrize(("ends", "seconds"), [(((1, 4), (7, 4)), 3600), (((4, 1), (4, 9)), 300)])
def test_a_pallet_parked_on_a_line_counts_nothing_though_traffic_hides_it(ends, seconds):
    def cast(t):
        name, (x1, y1, x2, y2) = box("pallet", 4, 4)
        seen = {4: (x1 + 80, y1, x2, y2), 5: None, 6: None, 7: (x1, y1, x2 - 80, y2)}.get(int(t) % 30, (x1, y1, x2, y2))
        return [seen and (name, seen)]

    line = {"from": image(*ends[0]), "to": image(*ends[1])}
    assert events_of({"lines": {"door": line}}, cast, seconds, fps=3, jitter=0.03) == []


def test_no_rule_no_event():
    assert events_of({}, lambda t: [*passing(t), box("worker", 5, 4.5)], 4) == []


def test_changing_one_rule_closes_only_its_own_events():
    rules = {"zones": dict.fromkeys("ab", FORBIDDEN["zones"]["lane"])}
    analyser = Analyser("dock", CLASSES, Rules.model_validate(rules), Roles())
    for frame in frames(lambda t: [box("worker", 4, 4)], 2):
        analyser.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong)
    del rules["zones"]["a"]
    assert [event.details["zone"] for event in analyser.set_rules(Rules.model_validate(rules))] == ["a"]
    assert [event.details["zone"] for event in analyser.finish()] == ["b"]


def test_solid_simulated_traffic_gives_the_true_events():
    marks = Marks()
    for seed in (1000, 1001, 1002):
        truth = Truth(Traffic(seed, 50))
        truth.mark(final_events(truth.rules, noisy_detections(truth.traffic, 15)), marks)
    n = marks.counts
    assert n["found"] == n["near misses"] > 8 and n["crossed"] >= n["crossings"] - 1 > 30
    assert n["false near misses"] + n["false crossings"] + n["false speeders"] <= 1
    assert np.percentile(np.abs(marks.distance_errors_m), 90) < 0.3


def test_leaving_the_picture_ends_a_zone_entry_without_waiting_for_a_return():
    rules = Rules.model_validate({"zones": {"all": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]], "forbid": "worker"}}})
    analyser = Analyser("dock", CLASSES, rules, Roles())
    for frame in frames(lambda t: [box("worker", 4, 1 - t / 2)], 13):
        analysis = analyser.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong)
        if frame.time_s > 1 and len(frame.xyxy):
            assert len(analysis.open) == 1
    assert analysis.open == []


def test_a_truck_that_drives_straight_away_is_not_taken_for_a_hidden_one_that_leaps():
    def cast(t):
        # Seen from the height of its mast, only the bottom edge moves, until it turns aside.
        name, (x1, _, x2, y2) = box("forklift", 4, max(1, 1.2 * t - 1))
        x1, x2 = np.array([840, 1080]) + 200 * max(0, t - 4.5)
        return [(name, [x1, 300, x2, y2])]

    assert events_of({"speed_limit_mps": 2.5}, cast, 7, jitter=0.005) == []


@pytest.mark.parametrize("fps", [5, 15])
def test_a_worker_whose_track_breaks_during_a_near_miss_is_still_one_event(fps):
    def cast(t):
        worker = box("worker", 4, 4) if t < 3 else box("worker", 4.9, 4, height=1.0)
        return [*driven(2 + 0.7 * t, 5), worker]

    (event,) = events_of(NEAR, cast, 6, fps=fps, jitter=0.005, missed=0)
    assert len(event.track_ids) == 3


@pytest.mark.parametrize(("sure_from_s", "crossings"), [(99, 0), (6, 1)])
def test_a_track_that_only_weak_boxes_carry_over_a_line_counts_once_it_is_sure(sure_from_s, crossings):
    moving = frames(lambda t: [box("pallet", *along(t, (0, 4, 6), (4, 4, 2.5)))], 9, jitter=0.005)
    doubted = (replace(each, strong=each.strong & (not 0.3 < each.time_s < sure_from_s)) for each in moving)
    assert len(final_events(Rules.model_validate(DOOR), doubted)) == crossings
