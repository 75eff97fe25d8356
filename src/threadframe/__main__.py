"""`python -m threadframe` is the same as `threadframe`."""

from threadframe._frontends.cli import main

if __name__ == "__main__":
    main()
