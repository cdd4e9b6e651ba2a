"""Each module here is one ``sm-bootstrap evaluate NAME``.

The first line of its docstring describes it, and its ``run(evaluation)`` returns its figures.
"""
