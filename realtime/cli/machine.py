"""`doctor` and `bench`: what this machine can do."""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import EngineError, PalletwatchError
from engines.model_folder import AUTO_MODEL
from realtime import demo
from realtime.cli import options

app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def doctor(config: options.Config = None, model: options.SiteModel = None, as_json: AsJson = False) -> None:
    """Check the driver, each engine, Qt, the disk and a site's cameras. Exits 1 if anything has failed."""
    from engines.default_model import choose_model
    from realtime.config.site import Site, check_classes, read_site, read_sources
    from realtime.diagnosis import checks

    site = read_site(config) if config else Site()
    cameras = read_sources(config, site) if config else []
    models = choose_model(model or site.detector.model, site.detector.engine, site.detector.precision)
    check_classes(site, models.model.spec.classes)
    findings = []
    for finding in chain(
        checks.check_gpu(site.detector.engine),
        checks.check_engines(models, site.detector.engine, site.detector.precision),
        [checks.check_window()],
        checks.check_disk(site.storage),
        checks.check_cameras(site, cameras),
    ):
        findings.append(finding)
        if not as_json:
            verdict = "FAILED" if finding.verdict == "failed" else finding.verdict
            print(f"{verdict:7} {finding.subject}: {finding.detail}.", flush=True)
    if as_json:
        print(json.dumps(findings, default=asdict, indent=2))
    if failed := [each.subject for each in findings if each.verdict == "failed"]:
        raise PalletwatchError(f"These checks failed, each with its remedy above: {', '.join(failed)}.")


@app.command()
def bench(
    video: Annotated[Path, typer.Argument(help="Footage like your cameras'.", show_default="the demo")] = demo.CLIP,
    camera_fps: Annotated[float, typer.Option(callback=options.positive, help="To analyse on each camera.")] = 5,
    seconds: Annotated[float, typer.Option(callback=options.positive, help="To spend on each engine.")] = 4,
    as_json: AsJson = False,
    model: options.Model = AUTO_MODEL,
    engine: options.Engine = options.EngineName.AUTO,
    precision: options.Precision = options.PrecisionName.AUTO,
) -> None:
    """Frames a second and latency for each engine that works here, and how many cameras it will carry."""
    from engines.default_model import choose_model
    from engines.selection import ENGINES, start_engine
    from realtime.diagnosis.throughput import measure, sample

    models = choose_model(model, engine.value, precision.value)
    footage = sample(video)
    (width, height), table, speeds = footage.frames[0].image.size, sys.stderr if as_json else sys.stdout, []
    print(
        f"{width}x{height} at {footage.fps:.0f} fps, which takes {footage.decoding_s:.0%} of a core to decode.",
        file=table,
    )
    print(
        f"Engine       Precision  Frames a second  Latency, ms  95% under, ms  Cameras at {camera_fps:g} fps  Model",
        file=table,
    )
    for name in ENGINES if engine == options.EngineName.AUTO else [engine.value]:
        engine_model = models.get_model(name)
        try:
            with closing(start_engine(engine_model, name, precision.value)) as backend:
                speeds.append(speed := measure(engine_model.spec, backend, footage, seconds, camera_fps))
        except EngineError as error:
            print(f"{name:12} {error}", file=table)
            continue
        figures = f"{speed.fps:15.1f} {speed.latency_ms:12.1f} {speed.latency_p95_ms:14.1f} {speed.cameras:17}"
        print(f"{name:12} {speed.precision:10} {figures}  {engine_model.name}", file=table, flush=True)
    if not speeds:
        raise EngineError("Nothing could be timed; `palletwatch doctor` gives the remedies.")
    if as_json:
        print(json.dumps(speeds, default=asdict, indent=2))
