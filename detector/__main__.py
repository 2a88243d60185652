"""`python -m detector`, for when the command is not on the PATH."""

from detector.cli.main import main

if __name__ == "__main__":
    main()
