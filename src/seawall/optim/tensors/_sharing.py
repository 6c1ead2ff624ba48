"""Work that needs whole tensors, divided among the ranks."""

from collections.abc import Callable, Sequence

from torch import Tensor

from seawall.optim.tensors._layout import Layout

Indexed = dict[int, Tensor]


def map_wholes(function: Callable[[Indexed], Indexed], parts: Indexed, layout: Layout) -> Indexed:
    """This rank's parts of what ``function`` makes of the whole tensors, each in its input's shape and dtype.

    Each rank calls ``function`` on the tensors that it owns. The keys are positions in ``layout``.
    """
    if not layout.places:
        return function(parts)
    rank, places = layout.ranks.rank, layout.places
    copies = {index: part for index, part in parts.items() if places[index].shards is None}
    pieces = {index: part for index, part in parts.items() if index not in copies}
    results = function(
        {index: part for index, part in copies.items() if places[index].owner == rank} | _collect(pieces, layout)
    )
    owners = [places[index].owner for index in copies]
    shared = layout.ranks.broadcast([results.get(index, part) for index, part in copies.items()], owners)
    return dict(zip(copies, shared, strict=True)) | _hand_out(results, pieces, layout)


def _collect(pieces: Indexed, layout: Layout) -> Indexed:
    """Send each shard to its owner, and return the tensors that this rank owns."""
    if not pieces:
        return {}
    ranks, wholes = layout.ranks, {}
    outgoing, incoming = _mailboxes(layout), _mailboxes(layout)
    for index, piece in pieces.items():
        shape, shards, owner = layout.places[index]
        assert shards is not None
        if shards.original[ranks.rank]:
            outgoing[owner].append(piece)
        if owner == ranks.rank:
            wholes[index] = piece.new_empty(shape)
            for sender in filter(shards.original.__getitem__, range(ranks.size)):
                incoming[sender].append(shards.part(wholes[index], sender))
    ranks.exchange(outgoing, incoming, list(pieces.values()))
    return wholes


def _hand_out(wholes: Indexed, like: Indexed, layout: Layout) -> Indexed:
    """Send every rank its shards of the tensors that this rank owns, and return those that arrive."""
    if not like:
        return {}
    ranks, pieces = layout.ranks, {index: piece.new_empty(piece.shape) for index, piece in like.items()}
    outgoing, incoming = _mailboxes(layout), _mailboxes(layout)
    for index, piece in pieces.items():
        _, shards, owner = layout.places[index]
        assert shards is not None
        incoming[owner].append(piece)
        if owner == ranks.rank:
            for receiver, mailbox in enumerate(outgoing):
                mailbox.append(shards.part(wholes[index], receiver))
    ranks.exchange(outgoing, incoming, list(pieces.values()))
    return pieces


def _mailboxes(layout: Layout) -> Sequence[list[Tensor]]:
    return [[] for _ in range(layout.ranks.size)]
