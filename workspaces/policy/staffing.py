"""Whether there are enough different people for the stages of a review."""

from collections.abc import Collection, Iterable, Mapping

from workspaces.policy.requirements import Requirement


def are_enough(missing: Mapping[Requirement, int], people: Iterable[Collection[Requirement]]) -> bool:
    """Whether the `missing` approvals can all be given, if each person votes in one stage.

    A person is given as the requirements that they qualify for. Their vote counts for all of those in its stage.
    """
    people, total = list(people), sum(missing.values())
    # A requirement with this many candidates still has enough, whomever the others take.
    scarce = [need for need in missing if sum(need in each for each in people) < total]
    if any(sum(need in each for each in people) < missing[need] for need in scarce):
        return False
    choices = [stages for each in people if (stages := {need.stage for need in scarce if need in each})]
    people = [each for each in people if any(need in each for need in scarce)]
    if len(people) < fewest_votes({need: missing[need] for need in scarce}):
        return False
    # Each state is what would still be missing after one way of assigning the people so far.
    states = {tuple(missing[need] for need in scarce)}
    for person, stages in sorted(zip(people, choices, strict=True), key=lambda each: len(each[1])):
        states = {
            tuple(
                max(0, count - (need.stage == stage and need in person))
                for need, count in zip(scarce, state, strict=True)
            )
            for state in states
            for stage in stages
        }
    return not any(min(states))


def fewest_votes(missing: Mapping[Requirement, int]) -> int:
    """The smallest number of further votes that could meet these requirements."""
    stages = {need.stage for need in missing}
    return sum(max(count for need, count in missing.items() if need.stage == stage) for stage in stages)
