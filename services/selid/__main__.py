"""`python -m selid`."""

from selid.cli import main

if __name__ == "__main__":
    main()
