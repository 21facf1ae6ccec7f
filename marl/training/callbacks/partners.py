"""Seats a population of partners beside the learner."""

from marl import host
from marl.checkpoints.format import Contents
from marl.checkpoints.partners import held_out
from marl.players.crowd import in_crowds
from marl.players.seating import Assignment, Scripted
from marl.players.trained import Trained
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback


class PartnersCallback(Callback):
    """In an episode the learner takes one of its seats, and one partner all the others."""

    def on_start(self, run: ActiveRun) -> None:
        spec, seats, settings = (
            run.run_spec.game.spec,
            run.run_spec.learners,
            run.config.competition,
        )
        players = [Trained(name, run.members[name]) for name in run.record.population.partners]
        # As in sampling, where the number of threads decides what kernels take on.
        host.use_threads(1)
        benches = {agent: in_crowds(spec, agent, players) for agent in seats}
        rest = 1 - sum(settings.anchors.values())
        pool = [Assignment({}, rest * settings.latest)]
        for seat in seats:
            others = [agent for agent in seats if agent != seat]
            share = rest * (1 - settings.latest) / len(players) / len(seats)
            for index in range(len(players)):
                pool.append(Assignment({agent: benches[agent][index] for agent in others}, share))
            for name, share in settings.anchors.items():
                pool.append(Assignment(dict.fromkeys(others, Scripted(name)), share / len(seats)))
        run.algorithm.opponents = [[one for one in pool if one.weight > 0]]
        contents = Contents(run.record, {}, run.members)
        run.algorithm.partners = held_out(contents, run.config.evaluation.greedy)
