"""The tree operations that Python calls, most of them over a batch.

Time goes to cache misses. So while a batch works on one cell, it prefetches what the following cells will need.
"""

from toprung.index.interface import ABSENT, UNPLACED, Cells
from toprung.index.memory import locator, tree
from toprung.index.memory.heap import Heap, Tree, tree_at
from toprung.index.memory.nodes import ENTRY_BYTES, KEY_BYTES, Node, entry, prefetch_entry, prefetch_node
from toprung.native.jit import Buffer, Ints, inner, kernel
from toprung.native.memory import prefetch
from toprung.roster import NOBODY
from toprung.roster.dictionary import find_id, spell_ids

_AHEAD = 4


@inner
def _prefetch_leaf(ranking: int, player: int) -> None:
    leaf = locator.leaf_of(ranking, player)
    if leaf:
        prefetch_node(leaf, KEY_BYTES, Heap(Tree(ranking).heap).node_room)


@inner
def _find(ranking: int, player: int, with_place: bool) -> tuple[int, int, int]:
    leaf = locator.leaf_of(ranking, player)
    if not leaf:
        return UNPLACED, 0, ABSENT
    slot = tree.slot_of(leaf, player)
    return tree.place_of(leaf, slot) if with_place else UNPLACED, entry(leaf, slot).major, entry(leaf, slot).minor


@kernel()
def find(ranking: int, player_id: bytes) -> tuple[int, int, int]:
    player = find_id(Heap(Tree(ranking).heap).roster, player_id)
    _prefetch_leaf(ranking, player)
    return _find(ranking, player, True)


@kernel()
def find_many(ranking: int, players: Ints, places: Ints, majors: Ints, minors: Ints) -> None:
    """Fill the columns. `places` may be empty, to save the walks up."""
    last, with_places = len(players) - 1, len(places) > 0
    for i in range(-3 * _AHEAD if last >= 0 else 0, len(players)):
        prefetch(locator.home(ranking, players[min(i + 3 * _AHEAD, last)]))
        if 0 <= i + 2 * _AHEAD <= last:
            _prefetch_leaf(ranking, players[i + 2 * _AHEAD])
        if with_places and 0 <= i + _AHEAD <= last:
            leaf = locator.leaf_of(ranking, players[i + _AHEAD])
            if leaf and Node(leaf).parent:
                prefetch_node(Node(leaf).parent, ENTRY_BYTES, Node(leaf).room * 3 // 4)
        if i >= 0:
            place, majors[i], minors[i] = _find(ranking, players[i], with_places)
            if with_places:
                places[i] = place


@kernel()
def count_before(ranking: int, major: int, minor: int, player: int) -> int:
    return tree.count_before(ranking, major, minor, player)


@kernel()
def count_ahead(ranking: int, majors: Ints, counts: Ints) -> None:
    for i in range(len(majors)):
        counts[i] = tree.count_before(ranking, majors[i], ABSENT, NOBODY)


@kernel()
def read(ranking: int, start: int, players: Ints, majors: Ints, minors: Ints, ids: Buffer) -> int:
    """Fill the columns with the keys from place `start` on, and return the size of their ids."""
    done = 0
    while done < len(players):
        leaf, first = tree.seek(ranking, start + done)
        for slot in range(first, min(Node(leaf).size, first + len(players) - done)):
            key = entry(leaf, slot)
            players[done], majors[done], minors[done] = key.player, key.major, key.minor
            done += 1
    return spell_ids(Heap(Tree(ranking).heap).roster, players, ids)


@kernel(nogil=True)
def look_up(heap: int, cells: Cells) -> None:
    """Fill in each cell's present key."""
    last = len(cells) - 1
    for i in range(len(cells)):
        later, next_up, cell = cells[min(i + 4 * _AHEAD, last)], cells[min(i + 2 * _AHEAD, last)], cells[i]
        prefetch(locator.home(tree_at(heap, later.ranking), later.player))
        _prefetch_leaf(tree_at(heap, next_up.ranking), next_up.player)
        _, cell.major, cell.minor = _find(tree_at(heap, cell.ranking), cell.player, False)


@inner
def _guess_leaves(heap: int, cells: Cells, nodes: Ints, lows: Ints, spans: Ints) -> None:
    """Find the leaf that each key will go to, ignoring ids. The searches take turns, one probe each."""
    for i in range(len(cells)):
        nodes[i], lows[i], spans[i] = Tree(tree_at(heap, cells[i].ranking)).root, 0, 0
    is_busy = True
    while is_busy:
        is_busy = False
        for i in range(len(cells)):
            node = nodes[i]
            if not node or not Node(node).height:
                continue
            is_busy, low, span = True, lows[i], spans[i] or Node(node).size
            if span > 1:
                cell, other = cells[i], entry(node, low + (span >> 1))
                low += (span >> 1) * (
                    (other.major < cell.major) | (other.major == cell.major) & (other.minor < cell.minor)
                )
                span -= span >> 1
                prefetch_entry(node, low + (span >> 1), ENTRY_BYTES)
            else:
                nodes[i], low, span = entry(node, low).child, 0, 0
                prefetch(nodes[i])
            lows[i], spans[i] = low, span


@kernel(nogil=True)
def put(heap: int, cells: Cells, work: Ints) -> None:
    """Set keys in order. `work` has three words for each cell of a group."""
    size = len(work) // 3
    guesses, lows, spans = work[:size], work[size : 2 * size], work[2 * size :]
    for start in range(0, len(cells), size):
        group, releases = cells[start : start + size], Heap(heap).releases
        _guess_leaves(heap, group, guesses, lows, spans)
        for i in range(-2, len(group)):
            if i + 2 < len(group):
                prefetch_node(guesses[i + 2], KEY_BYTES, Heap(heap).node_room)
                _prefetch_leaf(tree_at(heap, group[i + 2].ranking), group[i + 2].player)
            if i >= 0:
                cell, ranking = group[i], tree_at(heap, group[i].ranking)
                tree.remove(ranking, cell.player)
                guess = guesses[i] if Heap(heap).releases == releases else 0
                if cell.minor == ABSENT:
                    tree.forget(ranking, cell.player)
                else:
                    tree.insert(ranking, cell.major, cell.minor, cell.player, guess)


@kernel(nogil=True)
def append(heap: int, cells: Cells) -> None:
    """`put` for keys that sort after all others in their rankings. A player who has a key keeps it."""
    i = 0
    while i < len(cells):
        cell = cells[i]
        number, ranking = cell.ranking, tree_at(heap, cell.ranking)
        leaf = tree.leaf_with_room(ranking, cell.major, cell.minor, cell.player)
        size = Node(leaf).size
        while i < len(cells) and cells[i].ranking == number and Node(leaf).size < Node(leaf).room:
            prefetch(locator.home(ranking, cells[min(i + 8 * _AHEAD, len(cells) - 1)].player))
            cell, player = cells[i], cells[i].player
            if not locator.leaf_of(ranking, player):
                locator.make_room(ranking, player)
                tree.place_key(ranking, leaf, Node(leaf).size, cell.major, cell.minor, player)
            i += 1
        tree.recount(ranking, leaf, Node(leaf).size - size)


@kernel(nogil=True)
def scan(heap: int, rankings: int, cells: Cells) -> int:
    """Fill `cells[1:]` with what follows `cells[0]` in the first `rankings` rankings. Return how many it filled."""
    after, done = cells[0], 1
    for number in range(after.ranking, rankings):
        ranking, place = tree_at(heap, number), 0
        if number == after.ranking:
            place = tree.count_before(ranking, after.major, after.minor, after.player)
        while place < Tree(ranking).total and done < len(cells):
            leaf, first = tree.seek(ranking, place)
            for slot in range(first, min(Node(leaf).size, first + len(cells) - done)):
                key, cell = entry(leaf, slot), cells[done]
                cell.ranking, cell.player, cell.major, cell.minor = number, key.player, key.major, key.minor
                done += number != after.ranking or key.player != after.player
                place += 1
        if done == len(cells):
            break
    return done - 1


@kernel()
def has_keys(heap: int, rankings: int, player: int) -> bool:
    found = False
    for number in range(rankings):
        found |= locator.leaf_of(tree_at(heap, number), player) != 0
    return found


@kernel(nogil=True)
def clear(ranking: int) -> None:
    tree.clear(ranking)
