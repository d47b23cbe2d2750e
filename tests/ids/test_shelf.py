from ids.shelf import LocalShelf, made_once


def maker(made):
    return lambda key: (made.append(key) or key * 10, 1)


def test_a_value_is_made_once():
    shelf, made = LocalShelf(10), []
    for keys in ([1, 2], [0, 1, 2, 3], [3]):
        assert list(made_once(shelf, keys, maker(made))) == [10 * key for key in keys]
    assert made == [1, 2, 0, 3]


def test_what_another_has_begun_is_made_last_and_never_waited_for():
    shelf, made = LocalShelf(10), []
    assert shelf.take([0, 1, 2]) == ({}, 0)  # by a worker that then dies
    assert list(made_once(shelf, [0, 1, 2], maker(made))) == [0, 10, 20]
    assert made == [1, 2, 0]


def test_a_full_shelf_drops_what_was_taken_longest_ago():
    shelf, made = LocalShelf(2), []
    for key in (0, 1, 0, 2, 0, 1):
        assert next(made_once(shelf, [key], maker(made))) == 10 * key
    assert made == [0, 1, 2, 1]


def test_a_shelf_without_room_keeps_nothing():
    shelf, made = LocalShelf(0), []
    assert [next(made_once(shelf, [1], maker(made))) for _ in range(2)] == [10, 10]
    assert made == [1, 1]
