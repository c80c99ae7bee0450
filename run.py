"""`python run.py ARGS` is `palletwatch ARGS`. With no arguments it plays the demo."""

from realtime.cli.main import main

if __name__ == "__main__":
    main()
