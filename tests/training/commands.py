from typer.testing import CliRunner

from realtime.cli.main import app


def command(*arguments):
    """Run a command in this process, and return what it printed. Its errors are raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout
