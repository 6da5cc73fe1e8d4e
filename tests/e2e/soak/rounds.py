"""One round: a calm beginning, seeded faults under seeded traffic, and then recovery."""
import asyncio
import json
import random
from contextlib import ExitStack, suppress

from .applications import Applications
from .bystanders import Bystanders
from .faults import GRAVE, Faults, watch_for_stalls
from .fleet import Fleet
from .history import History
from .origin import Origin, make_rows
from .wire import PATIENCE, Broken

CALM = 2
#: How long traffic goes on after the last fault: the other nodes are held to a delete only once it must have been paid.
AFTERMATH = 3.5


class Stage(ExitStack):
    """A fleet that plays round after round. A seed gives the same faults again, but not the same timing."""

    def __init__(self, seed, with_sentinel=False):
        super().__init__()
        self.seed = seed
        self.rounds = 0
        self._runner = self.enter_context(asyncio.Runner())
        origin = Origin(random.Random(f"{seed} origin"))
        self.callback(self._runner.run(origin.listen()).close)
        self.fleet = self.enter_context(Fleet(origin, with_sentinel))

    def play(self, seconds, faults=None):
        """Returns the round's history. `faults` names those that strike; left out, they are drawn."""
        self.rounds += 1
        return self._runner.run(Round(self.fleet, self.seed, self.rounds, seconds).play(faults))


class Round:
    def __init__(self, fleet, seed, number, seconds):
        self._fleet, self._seconds = fleet, seconds
        self._dice = lambda purpose: random.Random(f"{seed} {number} {purpose}")
        self._history = fleet.origin.history = History(make_rows(number), fleet.lives)
        self._applications = Applications(fleet, self._history, self._dice("applications"))
        self._bystanders = Bystanders(fleet, self._history, self._dice("bystanders"), number)
        self._faults = Faults(fleet, self._history, self._dice("faults"))

    async def play(self, faults):
        history, nodes = self._history, self._fleet.nodes
        for life in history.lives:
            life.died = life.died and -1.0  # in an earlier round
        is_over = False
        async with asyncio.TaskGroup() as watchers:
            for node in nodes:
                watchers.create_task(watch_for_stalls(node, history, lambda: is_over))
            await self._storm(faults)
            await asyncio.gather(*map(self._recover, nodes))
            is_over = True
        for node in nodes:
            node.hang_up()
        await asyncio.sleep(0)
        history.others_checked = self._bystanders.checked
        history.close()
        return history

    async def _storm(self, faults):
        applications, bystanders, dice = self._applications, self._bystanders, self._dice("plan")
        if faults is None:
            kinds = Faults.possible(self._fleet)
            faults = dice.choices(kinds + [kind for kind in kinds if kind in GRAVE], k=dice.choice([2, 6, 10, 16]))
        pace = self._dice("pace")
        async with asyncio.TaskGroup() as tasks:
            async def repeat(every, make_work, one_at_a_time=False):
                while not ending.done():
                    started = [tasks.create_task(work) for work in make_work()]
                    if one_at_a_time:
                        await asyncio.wait(started)
                    await asyncio.sleep(pace.uniform(0, 2 * every))

            ending = tasks.create_task(self._strike_all(faults, dice))
            for row in self._history.keys:
                for read in applications.herd(row):
                    tasks.create_task(read)
            await asyncio.gather(
                repeat(0.01, applications.herd),
                repeat(0.1, lambda: [applications.write()]),
                repeat(0.05, lambda: [bystanders.count()], one_at_a_time=True),
                repeat(0.2, lambda: [bystanders.browse(), bystanders.inspect(), bystanders.leave_early()]),
                repeat(0.5, lambda: [bystanders.scrape()]))

    async def _strike_all(self, faults, dice):
        last = self._seconds - AFTERMATH
        strikes = [self._faults.save_snapshot(dice.uniform(0, last)) for _ in range(3)]
        for kind in faults:
            lasts = dice.uniform(0.05, dice.choice([0.3, 1.5, 3]))
            strikes.append(self._faults.strike(kind, dice.uniform(CALM, last - lasts), lasts))
        await asyncio.gather(*strikes, asyncio.sleep(last))
        await asyncio.sleep(AFTERMATH)

    async def _recover(self, node):
        """The node has to pay its debts, and serve every loaded key as confirmed."""
        deadline = self._history.now() + PATIENCE
        waiting = [row for row in self._history.keys if not row.rule.is_drop_in]
        while self._history.now() < deadline:
            with suppress(Broken):
                waiting = [row for row in waiting
                           if (await self._applications.read_by_http(node, row)).outcome not in ("fresh", "missing")]
                with node.lending(await node.connect(node.daemon.admin_port), keep=False) as connection:
                    status = json.loads((await connection.http("GET", "/status"))[2])
                if not waiting and not status["pending_invalidations"] and status["shards"][0]["link"] == "up":
                    return
            await asyncio.sleep(0.1)
        self._history.complaints.append(f"recovery: node {node.index} is not well {PATIENCE} s after the last fault")
