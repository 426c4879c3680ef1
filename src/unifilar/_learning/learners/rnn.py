"""The default: the paper's RNN, whose states are made discrete or guide the search."""

import hashlib

import torch

from unifilar._core import Artifact, Point, Progress, Stage, file_names, generator, subseed
from unifilar._learning.learners.common import Fitted, Split, refitted
from unifilar._learning.neural.discretisers import DISCRETISERS
from unifilar._learning.neural.discretising import Histories
from unifilar._learning.neural.encoder import Encoder
from unifilar._learning.neural.training import default_updates, read, train
from unifilar._learning.search.proposals import search


def fit_rnn(split: Split) -> Stage[Fitted]:
    settings, encoder = split.settings, (yield from _encoder(split))
    yield Progress("Finding the states")
    hidden, losses = read(encoder, split.episodes)
    trained_on = hidden[~split.held_out]
    problem = split.problem(trained_on, float(losses[split.scored].mean()))
    searches = settings.discretiser == "evidence"
    if searches:
        found = search(problem)
    else:
        torch.manual_seed(subseed(settings.seed, "discretiser"))
        histories = Histories(problem, encoder, trained_on, float(losses[split.fitted].mean()))
        found = DISCRETISERS[settings.discretiser](histories)
    yield Progress("Checking the machine")
    fitted = refitted(split, found, hidden, adds_states=searches)
    return fitted._replace(rnn_losses=losses[split.scored])


def _encoder(split: Split) -> Stage[Encoder]:
    episodes, held_out, settings = split.episodes, split.held_out, split.settings
    data = repr(episodes.alphabet).encode() + episodes.letters.tobytes() + held_out.tobytes()
    digest = hashlib.sha256(data).hexdigest()
    if split.saved_encoder is not None:
        encoder = Encoder.from_bytes(split.saved_encoder, digest).to(split.device)
    else:
        yield Progress("Training the encoder", 0)
        torch.manual_seed(subseed(settings.seed, "encoder"))
        encoder = Encoder(episodes.alphabet, settings.encoder.hidden).to(split.device)
        updates = settings.encoder.updates or default_updates(episodes.steps)
        for check in train(
            encoder, episodes, held_out, updates, generator(settings.seed, "batches")
        ):
            yield Point("training_loss", check.update, check.training)
            yield Point("held_out_loss", check.update, check.held_out)
            yield Progress("Training the encoder", check.update / updates)
    yield Artifact(file_names.ENCODER, encoder.to_bytes(digest))
    return encoder
