"""The ways to make folds, by their names in `folds.by`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from ...schemas.catalog import Person
from ...schemas.errors import EmoshardError
from ...schemas.index import Role
from ...schemas.sections import FoldParams
from .dealing import deal, shuffled, take_balanced, validation_of

People = Sequence[Person]
Fold = list[Role]

# TriFusion tunes on 5 of SEWA's 14 development subjects and tests on the other 9.
_TUNING_SHARE = 5 / 14


def by_speaker(people: People, params: FoldParams) -> list[Fold]:
    sexes = speaker_sexes(people)
    _require(len(sexes), max(params.count, 3), "speakers", params)
    return by_test_speakers(people, deal(sexes, params.count, params.seed))


def by_test_speakers(people: People, groups: Sequence[Sequence[str]]) -> list[Fold]:
    """Each group of speakers is one fold's test set. A speaker in no group is unused."""
    sexes = speaker_sexes(people)
    present = [[speaker for speaker in group if speaker in sexes] for group in groups]
    return [
        [roles.get(p.speaker, "unused") if p.has_target else "unused" for p in people]
        for roles in _rotate(present, sexes)
    ]


def by_session(people: People, params: FoldParams) -> list[Fold]:
    sessions = _values(people, "session", params)
    _require(len(sessions), params.count, "sessions", params)
    if len(sessions) == params.count:
        groups = [[session] for session in sessions]
    else:
        groups = deal(dict.fromkeys(sessions, ""), params.count, params.seed)
    folds: list[Fold] = [
        ["unused" if not p.has_target else "test" if p.session in test else "train" for p in people]
        for test in map(set, groups)
    ]
    return [with_validation(people, fold, params.seed + n) for n, fold in enumerate(folds)]


def by_speaker_and_sentence(people: People, params: FoldParams) -> list[Fold]:
    """Test speakers say test sentences, and the others say the rest. The remainder is unused."""
    sentences = _values(people, "sentence", params)
    _require(len(sentences), 2, "sentences", params)
    groups = deal(dict.fromkeys(sentences, ""), min(params.count, len(sentences)), params.seed)
    folds = []
    for number, fold in enumerate(by_speaker(people, params)):
        held_out = set(groups[number % len(groups)])
        folds.append(
            [
                role if (role == "test") == (person.sentence in held_out) else "unused"
                for person, role in zip(people, fold, strict=True)
            ]
        )
    return folds


def at_random(people: People, params: FoldParams) -> list[Fold]:
    """Recordings are dealt out whoever speaks them, so scores are speaker-dependent."""
    keys = dict.fromkeys((person.key for person in people if person.has_target), "")
    _require(len(keys), max(params.count, 3), "recordings", params)
    groups = deal(keys, params.count, params.seed)
    return [[roles.get(p.key, "unused") for p in people] for roles in _rotate(groups, keys)]


def official(people: People, params: FoldParams) -> list[Fold]:
    return [with_validation(people, _partitions(people), params.seed)]


def official_dev_split(people: People, params: FoldParams) -> list[Fold]:
    """For corpora whose test labels are withheld: most development speakers serve as the test."""
    fold = _partitions(people)
    tuning = take_balanced(
        _speakers_in(people, fold, "val", params.seed), speaker_sexes(people), _TUNING_SHARE
    )
    return [
        [
            "unused"
            if role == "test"
            else "test"
            if role == "val" and person.speaker not in tuning
            else role
            for person, role in zip(people, fold, strict=True)
        ]
    ]


SCHEMES: dict[str, Callable[[People, FoldParams], list[Fold]]] = {
    "speaker": by_speaker,
    "session": by_session,
    "speaker-and-sentence": by_speaker_and_sentence,
    "official": official,
    "official-dev-split": official_dev_split,
    "random": at_random,
}


def with_validation(people: People, fold: Fold, seed: int) -> Fold:
    """The fold, with some training speakers moved to validation if it has none."""
    if "val" in fold:
        return fold
    chosen = validation_of(_speakers_in(people, fold, "train", seed), speaker_sexes(people))
    return [
        "val" if role == "train" and person.speaker in chosen else role
        for person, role in zip(people, fold, strict=True)
    ]


def speaker_sexes(people: People) -> dict[str, str]:
    """Each speaker with a label or ratings, and their sex if any row gives it."""
    sexes: dict[str, str] = {}
    for speaker, sex in sorted({(p.speaker, p.sex) for p in people if p.has_target}):
        if sexes.get(speaker):
            raise EmoshardError(f"Speaker {speaker} is given as both {sexes[speaker]} and {sex}.")
        sexes[speaker] = sex
    return sexes


def _rotate(
    groups: Sequence[Sequence[str]], strata: Mapping[str, str]
) -> Iterator[dict[str, Role]]:
    """Each group is tested in turn. Validation comes from the next, which keeps shards few."""
    for number, test in enumerate(groups):
        rest = list(chain(*groups[number + 1 :], *groups[:number]))
        roles: dict[str, Role] = dict.fromkeys(rest, "train")
        roles.update(dict.fromkeys(validation_of(rest, strata), "val"))
        roles.update(dict.fromkeys(test, "test"))
        yield roles


def _speakers_in(people: People, fold: Fold, wanted: Role, seed: int) -> list[str]:
    pairs = zip(people, fold, strict=True)
    return shuffled({p.speaker for p, role in pairs if role == wanted and p.has_target}, seed)


def _partitions(people: People) -> Fold:
    if not any(person.partition for person in people):
        raise EmoshardError(
            "This corpus has no official split (in a manifest, the `split` column). "
            "Set folds.by to speaker."
        )
    roles: dict[str, Role] = {"train": "train", "val": "val", "test": "test"}
    return [roles.get(person.partition, "unused") for person in people]


def _values(people: People, field: str, params: FoldParams) -> list[str]:
    if lacking := next((p for p in people if p.has_target and not getattr(p, field)), None):
        raise EmoshardError(f"folds.by is {params.by}, but {lacking.key} has no {field}.")
    return sorted({getattr(person, field) for person in people if person.has_target})


def _require(found: int, needed: int, units: str, params: FoldParams) -> None:
    if found < needed:
        raise EmoshardError(
            f"Too few {units}: {params.count} folds by {params.by} need {needed}, and the corpus "
            f"has {found}. Lower folds.count or choose another folds.by; `random` needs no more "
            "than one speaker, but its scores are speaker-dependent."
        )
