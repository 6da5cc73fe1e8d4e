"""In front of a Cluster of three, beside twemproxy in front of three servers"""
from contest import Contest
from port import DROP_IN, OTHER_RULE, Load, Stage
from rig import LOAD_CORE, Cluster, pin

CELLS = {
    "cluster-get-1": Load("get", 1),
    "cluster-get-16": Load("get", 16),
    "cluster-set-16": Load("set", 16),
    "cluster-mget": Load("mget"),
}


def run(contest: Contest) -> None:
    cells = {name: load for name, load in CELLS.items() if contest.wants(name)}
    if not cells:
        return
    with Stage() as stage:
        cluster = stage.enter_context(Cluster())
        for node in cluster.nodes:
            pin(node, LOAD_CORE)
        ours = {"pass-through": stage.daemon(OTHER_RULE, cluster),
                "not in memory": stage.daemon(DROP_IN, cluster, memory="1MiB")}
        twemproxy = stage.twemproxy(stage.redis(), stage.redis(), stage.redis())
        for proxy in (ours["pass-through"], twemproxy):
            Load("get").once_for_each_key("fill", proxy)
        for name, load in cells.items():
            contenders = [load.on(*each) for each in ours.items()]
            contest.compare(name, contenders[:1] if load.mode == "set" else contenders,
                            [load.on("twemproxy", twemproxy)])
