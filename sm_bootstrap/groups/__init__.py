"""SE(2) and SE(3) behind one interface. Compiled loops use ``groups.ops``."""

from sm_bootstrap.groups.group import SE2, SE3, SUBGROUPS, Group, group_named, rows_of

__all__ = ["SE2", "SE3", "SUBGROUPS", "Group", "group_named", "rows_of"]
