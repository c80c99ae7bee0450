"""One unbroken run of ticks from a camera's timestamps, whatever they do, and its tie to the wall clock."""

from realtime.capture.packets import TICKS_PER_S

MAX_STEP_BACK = TICKS_PER_S
# A live camera's stamps may run ahead of its packets' arrival by this much.
MAX_LEAP = 5 * TICKS_PER_S
MAX_B_FRAMES = 3
MAX_CLOCK_DRIFT_S = 3.0
DRIFT_FOLLOWED = 0.002


class Timeline:
    """Starts at 0. Decode times always rise, and no frame is shown before it is decoded."""

    def __init__(self) -> None:
        self._interval = TICKS_PER_S // 25
        self._reorders = False
        self._shift: int | None = None
        self._last_dts: int | None = None
        self._next_pts = self._room = 0

    def restart(self, interval: int, reorders: bool) -> None:
        """A new connection, with its declared ticks a frame, and whether it has B-frames."""
        self._interval, self._reorders, self._shift = max(1, interval), reorders, None

    def place(self, pts: int | None, dts: int | None, waited: int | None = None) -> tuple[int, int]:
        """Repair a packet's stamps. `waited` is the ticks since a live camera's previous packet."""
        pts = dts if pts is None else pts
        last = self._last_dts
        if pts is None:
            pts = dts = self._next_pts
            # RTSP leaves its first packet unstamped. The next may be shown after B-frames that are yet to come.
            self._room = MAX_B_FRAMES * self._interval if self._reorders else 0
        else:
            if self._shift is not None and last is not None:
                step = (pts if dts is None else dts) + self._shift - last
                if step < -MAX_STEP_BACK or (waited is not None and step > waited + MAX_LEAP):
                    self._shift = None
            if self._shift is None:
                self._shift = self._next_pts + self._room - pts
            self._room = 0
            pts += self._shift
            if dts is not None:
                dts = min(pts, dts + self._shift)
            elif self._reorders:
                dts = pts - 2 * self._interval if last is None else min(pts, last + self._interval)
            else:
                dts = pts
        self._last_dts = dts = dts if last is None else max(dts, last + 1)
        pts = max(pts, dts)
        self._next_pts = max(self._next_pts, pts + self._interval)
        return pts, dts


class WallClock:
    """The camera's stamps space the frames; this machine's clock says when they were."""

    def __init__(self) -> None:
        self.offset_s = 0.0
        self._anchored = False

    def restart(self) -> None:
        self._anchored = False

    def observe(self, tick: int, arrived_unix_s: float) -> None:
        """The quickest packet tells the true offset. Slower ones pull a little, to follow a slow camera clock."""
        lag_s = arrived_unix_s - self.seconds(tick)
        self.offset_s += lag_s * (DRIFT_FOLLOWED if self._anchored and 0 <= lag_s <= MAX_CLOCK_DRIFT_S else 1)
        self._anchored = True

    def seconds(self, tick: int) -> float:
        return tick / TICKS_PER_S + self.offset_s

    def tick(self, seconds: float) -> int:
        return round((seconds - self.offset_s) * TICKS_PER_S)
