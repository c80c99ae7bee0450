"""Train from a pack for a limited time, on a machine that has little but PyTorch.

    python -m training.leg PACK RUN [--minutes 9]

Run it again to go on. Bring RUN back, and `palletwatch export` makes the model folder.
"""

import argparse
import logging
import sys
from pathlib import Path

from engines.errors import PalletwatchError
from engines.stopping import stop_request
from training.packing import read_pack
from training.team import join_team
from training.trainer import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pack", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--minutes", type=float, default=9, help="pause after this long")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        with stop_request(arguments.minutes * 60) as should_stop, join_team() as team:
            checkpoint, finished = train(*read_pack(arguments.pack), arguments.run, team, should_stop)
    except PalletwatchError as error:
        sys.exit(f"Error: {error}")
    print("Finished" if finished else "Paused", f"at step {checkpoint.position.steps}.")


if __name__ == "__main__":
    main()
