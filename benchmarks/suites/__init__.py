"""One suite a file.

To add one, put a module here with a function `run(settings: Settings) -> None`. Its name becomes
the suite's name, and the first line of its docstring the suite's line in `--help`.
"""
