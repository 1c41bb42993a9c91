"""`python -m oodnas`, which is how torchrun starts it."""

from oodnas.cli.main import main

if __name__ == "__main__":
    main()
