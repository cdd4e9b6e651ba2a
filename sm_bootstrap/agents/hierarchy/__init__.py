"""From an uninterpreted ring of ranges to places, after Pierce and Kuipers (1997).

Each level rests on the one before: ``variables``, ``action_models``, ``control_laws``, ``graph``.
"""
