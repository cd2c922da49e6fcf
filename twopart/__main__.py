"""`python -m twopart`."""

from twopart.cli import main

main()
