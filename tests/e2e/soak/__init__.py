"""Long runs of real daemons: the promises under faults, and the footprint under load. See docs/testing.md."""
