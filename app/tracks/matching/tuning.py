"""The matcher's constants. Rewards are logs of likelihoods; costs are metres of an ordinary road."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Candidates
    apart_m: float = 25.0  # a point this near the one before tells nothing new
    reach_m: float = 300.0  # a point this far from every road is left out
    margin_m: float = 35.0  # how much farther than the nearest road a candidate may be
    few: int = 6  # candidates for a point of a good track
    candidates: int = 12  # and of the worst
    noise_m: float = 2.0  # the scale of the offset's likelihood
    usual_m: float = 6.0  # a good track's mean distance from the nearest road
    noise_growth: float = 4.0  # what each metre more adds to its noise
    more: float = 2.0  # and to its candidates
    tails: float = 3.5  # degrees of freedom of the offset
    end_m: float = 30.0  # a track's first or last edge is not taken as driven for less than this
    end_share: float = 0.02  # if that is also less than this share of it
    # Costs
    turn_m: float = 60.0  # for a right angle
    turn_power: float = 1.9
    u_turn_m: float = 150.0
    junction_m: float = 1.0
    popular: float = 0.06  # how fast an edge gets cheaper as more routes use it
    unused: float = 0.3  # the surcharge on an edge that no route used
    pace: float = 0.45  # how far cost follows travel time, not length
    pace_prior_m: float = 300.0
    rare_turn_m: float = 60.0  # for each unit of minus the log of a turn's share
    turn_prior: float = 1.3
    # Paths
    top_speed: float = 55.0  # metres a second
    scale_m: float = 20.0  # the cost that loses one unit of reward, for points that are close
    scale_share: float = 0.04  # and what each metre between them adds to it
    scale_second: float = 0.22  # and each second
    beam: float = 6.0  # paths this much worse than a step's best are not looked for
    beam_m: float = 400.0  # nor those that cost this much more
    backward: float = 3.0  # the cost of a metre of seeming to back up
    hurry: float = 2.5  # the loss for a path that usually takes longer than the vehicle had
    dawdle: float = 0.5  # and for one that usually takes less
    # Precedents
    precedent: float = 2.5  # the reward for a path that one like route took in the same time
    precedent_power: float = 1.3
    share_power: float = 0.9  # of a path's share of a step's routes, where points are far apart
    share_s: float = 80.0  # nearer in time, neighbouring steps count the same routes again, and it is lowered
    detour: float = 1.0  # the weight of a precedent's extra cost, on a log scale
    likeness: float = 1.3  # the weight of each other point of the track that the route also passes
    same_ends: float = 1.0  # and of starting or ending where the track does
    ends_m: float = 150.0
    time_spread: float = 0.22
    time_slack_s: float = 20.0
    # Choice
    threshold: float = 0.48  # an edge is worth including if it is likelier than this

    def uniform(self) -> "Tuning":
        """With one type for each field, so that the loops are compiled once."""
        return Tuning._make(type(default)(value) for default, value in zip(Tuning(), self, strict=True))
