import numpy as np
import pytest

from realtime.capture.backlog import OVERHEAD_BYTES, Backlog
from realtime.capture.packets import TICKS_PER_S, Packet, StreamFormat
from realtime.capture.timeline import Timeline, WallClock

STEP = 3000


def placed(stamps, reorders=False):
    timeline = Timeline()
    timeline.restart(STEP, reorders)
    return [timeline.place(pts, dts, waited=STEP) for pts, dts in stamps]


@pytest.mark.parametrize("reorders", [False, True])
def test_whatever_the_stamps_decode_times_rise_and_never_pass_show_times(reorders):
    rng = np.random.default_rng(0)
    for _ in range(50):
        values = (np.arange(60)[:, None] * STEP + rng.choice([0, 0, 0, -2 * STEP, 2**32, -(2**31)], (60, 2))).tolist()
        pts, dts = np.array(
            placed([[None if rng.random() < 0.2 else each for each in pair] for pair in values], reorders)
        ).T
        assert (np.diff(dts) > 0).all() and (pts >= dts).all()


@pytest.mark.parametrize("jump", [-(2**32), 3600 * TICKS_PER_S])
def test_a_jump_in_a_live_cameras_stamps_leaves_no_trace(jump):
    stamps = [777 + n * STEP + (jump if n >= 3 else 0) for n in range(6)]
    assert placed(zip(stamps, stamps, strict=True)) == [(n * STEP, n * STEP) for n in range(6)]


def test_b_frames_after_an_unstamped_first_packet_keep_their_spacing():
    stamps = [(None, None), (3 * STEP, None), (STEP, 0), (2 * STEP, STEP), (6 * STEP, 2 * STEP), (4 * STEP, 3 * STEP)]
    assert [pts / STEP for pts, _ in placed(stamps, reorders=True)] == [0, 4, 2, 3, 7, 5]


def test_the_wall_clock_ignores_jitter_follows_drift_and_takes_a_clock_change():
    clock, rng = WallClock(), np.random.default_rng(0)
    for frame in range(100_000):
        true_s = 2e9 + frame / 30 * 1.001
        clock.observe(frame * STEP, true_s + rng.uniform(0, 0.2))
    assert clock.seconds(frame * STEP) == pytest.approx(true_s, abs=0.05)
    clock.observe(frame * STEP, true_s + 3600)
    assert clock.seconds(frame * STEP) == pytest.approx(true_s + 3600)


def test_a_full_backlog_marks_the_break_and_takes_up_again_at_a_keyframe():
    backlog = Backlog(3 * OVERHEAD_BYTES)
    packets = [Packet(StreamFormat("h264", True), b"", n, n, n % 4 == 0) for n in range(10)]
    for packet in packets[:6]:
        backlog.put(packet)
    assert [next(backlog)[1] for _ in range(4)] == [*packets[:3], None]
    for packet in packets[6:]:
        backlog.put(packet)
    backlog.close()
    assert [item for _, item in backlog] == packets[8:] and backlog.dropped == 5
