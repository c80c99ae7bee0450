"""What `view`, `record` and `serve` share: the site, the command line's say over it, and a clean exit."""

import logging
from dataclasses import dataclass
from pathlib import Path

from engines.default_model import choose_model
from engines.errors import SettingsError
from realtime.capture.container import SourceError
from realtime.capture.source import Source, parse_source
from realtime.cli.options import EngineName, PrecisionName
from realtime.config.site import Site, check_classes, read_site, read_sources
from realtime.pipeline.engine import Engine
from realtime.pipeline.live import Pipeline

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Choices:
    """The detector's options. None leaves it to the site file."""

    model: str | None
    engine: EngineName | None
    precision: PrecisionName | None
    min_confidence: float | None


def read_cameras(texts: list[str] | None, config: Path | None) -> tuple[Site, list[Source]]:
    """The site file's cameras, or with SOURCE arguments those: each a camera's name in the file, or any source."""
    site = read_site(config) if config else Site()
    cameras = read_sources(config, site) if config else []
    if texts:
        by_name = {camera.name: camera for camera in cameras}
        cameras = [by_name.get(text) or parse_source(text) for text in texts]
    if config and not cameras:
        raise SettingsError(f"{config} has no cameras; add some under `cameras`, or give a SOURCE.")
    return site, cameras


def build_pipeline(site: Site, cameras: list[Source], choices: Choices, floor: float = 1.0) -> Pipeline:
    settings = site.detector
    engine_name = choices.engine.value if choices.engine else settings.engine
    precision = choices.precision.value if choices.precision else settings.precision
    models = choose_model(choices.model or settings.model, engine_name, precision)
    engine = Engine(
        models.model,
        engine_name,
        precision,
        min_confidence=settings.min_confidence if choices.min_confidence is None else choices.min_confidence,
        floor=floor,
        cpu_model=models.cpu_model,
    )
    check_classes(site, engine.spec.classes)
    pipeline = Pipeline(engine, site.roles)
    for camera in cameras:
        rules = site.cameras.get(camera.name) if camera.named else None
        if rules and (floor_map := rules.floor_map()):
            log.info("%s's floor: %s.", camera.name, floor_map.describe())
        pipeline.add(camera, rules)
    return pipeline


def none_ever_answered(pipeline: Pipeline) -> bool:
    return all(feed.camera.status.state == "offline" and not feed.camera.has_been_live for feed in pipeline.feeds)


def raise_failure(pipeline: Pipeline, expect_pictures: bool) -> None:
    """After a run: fail if the engine couldn't start, or if no source ever gave a picture."""
    if pipeline.engine.failure:
        raise pipeline.engine.failure
    cameras = [feed.camera for feed in pipeline.feeds]
    if expect_pictures and cameras and not any(camera.has_been_live for camera in cameras):
        raise SourceError(
            cameras[0].source, cameras[0].status.reason or "it gave no picture; check the camera and the network"
        )
