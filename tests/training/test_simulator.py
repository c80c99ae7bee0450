import numpy as np

from realtime import demo
from realtime.capture.files import read_frames
from training.simulator.footage import CLASSES, DEMO_SEED
from training.simulator.render import Renderer
from training.simulator.scene import LOOP_S, Scene

SIZE = (480, 270)


def test_a_seed_gives_one_warehouse_and_its_clip_loops():
    (first, sightings), (again, _), (other, _) = (
        Renderer(Scene(seed), SIZE).frame(time_s) for seed, time_s in ((1, 2), (1, 2 + LOOP_S), (2, 2))
    )
    assert np.abs(first.astype(int) - again).mean() < 0.01 < 5 < np.abs(first.astype(int) - other).mean()
    assert {each.kind for each in sightings} == set(CLASSES)


def test_an_unhidden_things_box_is_its_projection_and_holds_its_floor_position():
    scene, checked = Scene(3), 0
    things = scene.fixed + scene.moving(5)
    for each in Renderer(scene, SIZE).frame(5)[1]:
        corners = scene.camera.project(things[each.identity].mesh.quads.reshape(-1, 3), SIZE)[:, :2]
        if each.visible == 1 and (corners > 0).all() and (corners < SIZE).all():
            checked += 1
            np.testing.assert_allclose(each.xyxy, [*corners.min(axis=0), *corners.max(axis=0)], atol=1.5)
            x = scene.camera.project(np.array([*each.floor_xy, things[each.identity].mesh.quads[..., 2].min()]), SIZE)[
                0
            ]
            assert each.xyxy[0] - 2 <= x <= each.xyxy[2] + 2
    assert checked >= 3


def test_the_demo_clip_is_the_demo_seeds_and_no_training_frame_is(simulated):
    expected = Renderer(Scene(DEMO_SEED), SIZE).frame(0)[0].astype(int)
    shown, *trained = (next(read_frames(path)).image.rgb(SIZE) for path in (demo.CLIP, *simulated.glob("*.jpg")))
    assert np.abs(shown - expected).mean() < 6 < min(np.abs(each - expected).mean() for each in trained)
