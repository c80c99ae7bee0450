import pytest

from engines.errors import SettingsError
from realtime.capture.source import parse_source
from realtime.config.rules import Rules
from realtime.config.saving import new_site_file, plain_rules, save_rules
from realtime.config.site import read_site, read_sources
from tests.support.stage import FLOOR

TRIANGLE = [[0.1, 0.1], [0.5, 0.1], [0.5, 0.5]]
BLOCK = """\
# Our site
cameras:
    dock:   # by the gate
        source: rtsp://dock.example/1
        username: admin
        password: "${DOCK_PASSWORD} #1"
        floor:
        - {image: [0.10, 0.95], metres: [0, 0]}   # the drain
        - {image: [0.90, 0.95], metres: [8, 0]}
        - {image: [0.70, 0.40], metres: [8, 12]}
        - {image: [0.30, 0.40], metres: [0, 12]}  # the pillar
        zones:
            # trucks only
            lane:
                polygon:   # measured in May
                    - [0.4, 0.4]
                    - [0.6, 0.4]  # far right
                    - [0.7, 0.95]
                forbid: [worker]  # always

    # The yard
    yard: {source: 0, username: 007}
"""
LAYOUTS = {
    "block": BLOCK,
    "windows": "\ufeff" + BLOCK.replace("\n", "\r\n"),
    "flow": "cameras: {dock: {source: 0}, yard: {source: 1}}  # both",
    "bare": "cameras:\n  yard:\n    source: 1\n  dock:\n    source: 0",
    "inherited": "cameras:\n  dock: &all  # shared\n    source: 0\n  yard:\n    <<: *all\n    source: 1\n",
    "inheriting": f"cameras:\n  yard: &all\n    source: 0\n    zones: {{a: {{polygon: {TRIANGLE}}}}}\n"
    "  dock:\n    <<: *all\n",
}
EDITS = {
    "add": lambda rules: rules["zones"].update({"Tür #2: <b>": {"polygon": TRIANGLE}, "no": {"polygon": TRIANGLE}}),
    "several": lambda rules: rules.update(floor=FLOOR, near_miss={}, lines={"a": {"from": [0, 0], "to": [1, 1]}}),
    "move": lambda rules: [zone["polygon"].__setitem__(1, [0.9, 0.2]) for zone in rules["zones"].values()],
    "rename": lambda rules: rules.update(zones={f"{name} 2": zone for name, zone in rules["zones"].items()}),
    "clear": lambda rules: rules.update(zones={}, floor=[]),
    "fifth point": lambda rules: rules.update(floor=[*FLOOR, {"image": [0.5, 0.95], "metres": [4, 0]}]),
}


def edited(rules, edit):
    plain = plain_rules(rules)
    edit(plain)
    return Rules.model_validate(plain)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_saving_changes_one_cameras_rules_and_keeps_every_comment(tmp_path, layout, edit):
    (file := tmp_path / "site.yaml").write_bytes(LAYOUTS[layout].encode())
    file.chmod(0o640)
    before = read_site(file, offline=True).cameras
    wanted = edited(before["dock"], EDITS[edit])
    save_rules(file, "dock", before["dock"], wanted)
    after, text = read_site(file, offline=True).cameras, file.read_bytes().decode()
    assert plain_rules(after["dock"]) == plain_rules(wanted) and after["yard"] == before["yard"]
    assert all(line[line.index("#") :] in text for line in LAYOUTS[layout].splitlines() if "#" in line)
    assert text.count("\r\n") in (0, text.count("\n")) and ("\r" in text) == (layout == "windows")
    assert file.stat().st_mode & 0o777 == 0o640 and list(tmp_path.glob("*site*")) == [file]


def test_a_new_zone_is_one_new_line_and_edits_made_by_hand_meanwhile_stay(tmp_path):
    (file := tmp_path / "site.yaml").write_text(BLOCK)
    loaded = read_site(file, offline=True).cameras["dock"]
    file.write_text(by_hand := BLOCK.replace("[worker]", "[worker, pallet]"))
    save_rules(file, "dock", loaded, edited(loaded, lambda rules: rules["zones"].update(bay={"polygon": TRIANGLE})))
    assert file.read_text() == by_hand.replace("always\n", f"always\n            bay: {{polygon: {TRIANGLE}}}\n")


def test_a_file_that_cannot_be_changed_faithfully_is_left_alone(tmp_path):
    (file := tmp_path / "site.yaml").write_text(text := "cameras:\n  dock: &all\n    source: 0\n  yard: *all\n")
    with pytest.raises(SettingsError, match="add this to dock: zones"):
        save_rules(file, "dock", Rules(), edited(Rules(), EDITS["add"]))
    assert file.read_text() == text


def test_a_new_site_file_opens_the_same_sources_and_is_private(tmp_path):
    sources = [parse_source("rtsp://admin:p@ss${X}@cam.example/1"), parse_source("rtsp://cam.example/1")]
    names = new_site_file(file := tmp_path / "site.yaml", sources)
    again = read_sources(file, read_site(file))
    assert [each.address for each in again] == [each.address for each in sources] and len(set(names)) == 2
    assert file.stat().st_mode & 0o077 == 0
    with pytest.raises(SettingsError, match="exists already"):
        new_site_file(file, sources)
