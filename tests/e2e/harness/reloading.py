from .waiting import eventually


def reload(daemon, tables, **settings):
    """Waits for the reload to end, either way. Returns what the daemon logged meanwhile."""
    before = len(daemon.log())
    daemon.reload(tables, **settings)
    eventually(lambda: "reloaded: " in daemon.log()[before:])
    return daemon.log()[before:]
