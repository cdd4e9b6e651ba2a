"""``python -m sm_bootstrap`` is the same as ``sm-bootstrap``."""

from sm_bootstrap.cli.main import main

if __name__ == "__main__":
    main(prog_name="sm-bootstrap")
