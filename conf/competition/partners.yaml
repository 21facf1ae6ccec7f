# Fictitious co-play: one agent learns beside the snapshots of independent self-play runs.
name: partners
population: 8
held_out: 2
latest: 0.0
