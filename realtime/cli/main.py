"""The `palletwatch` command: its subcommands, its log and its exit status."""

import gc
import io
import logging
import os
import sys
import threading
from typing import NoReturn

import typer

from engines.errors import PalletwatchError, SettingsError, one_line
from realtime.capture.urls import redact_credentials
from realtime.cli import data, detect, events, machine, models, record, replay, serve, simulate, train, view

EXTRA_WITH = {
    **dict.fromkeys(("torch", "torchvision", "timm", "safetensors", "transformers", "nncf"), "train"),
    **dict.fromkeys(("matplotlib", "PIL"), "train"),
    **dict.fromkeys(("fastapi", "starlette", "uvicorn", "paho", "httpx", "prometheus_client"), "serve"),
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (view.view, detect.detect, record.record, serve.serve, replay.replay, events.events):
    app.command()(command)
for group in (machine.app, data.app, train.app, models.app):
    app.add_typer(group)
app.add_typer(simulate.app, name="simulate")


@app.callback(invoke_without_command=True)
def palletwatch(context: typer.Context) -> None:
    """Pallets, goods, workers and forklifts on warehouse cameras. With no command, plays the demo."""
    if context.invoked_subcommand is None:
        view.view()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    for package in ("realtime", "engines", "training"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    # OpenCV would add lines of its own to our message about a damaged picture.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # Its pictures are small and its callers run side by side already, so its own threads only take cores from them.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # One frame's boxes alone pass the usual threshold, and the full collections that follow stall every thread.
    gc.set_threshold(5000)
    try:
        _exit(app(prog_name="palletwatch", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}. See --help.", 2)
    except PalletwatchError as error:
        _fail(str(error), 2 if isinstance(error, SettingsError) else 1)
    except ModuleNotFoundError as error:
        if error.name == "onnxruntime":
            _fail("This needs onnxruntime; pip install it, which may take an older Python.", 1)
        if error.name not in EXTRA_WITH:
            raise
        _fail(f"This command needs {error.name}; pip install '.[{EXTRA_WITH[error.name]}]'.", 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or one_line(error)}; check the path, its permissions and the free space.", 1)


def _fail(message: str, status: int) -> NoReturn:
    # A message may quote an argument, and a camera's URL in the wrong place still holds its password.
    for argument in sys.argv[1:]:
        message = message.replace(argument, redact_credentials(argument))
    print("Error:", *message.splitlines(), file=sys.stderr)
    _exit(status)


def _exit(status: int) -> NoReturn:
    """Files are closed by now. A thread that is still building an engine would hold up or crash Python's shutdown."""
    if any(thread.name == "engine" for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
