from ids.shared_cache import LocalCache, made_once


def maker(made):
    return lambda key: (made.append(key) or key * 10, 1)


def test_a_value_is_made_once():
    cache, made = LocalCache(10), []
    for keys in ([1, 2], [0, 1, 2, 3], [3]):
        assert list(made_once(cache, keys, maker(made))) == [10 * key for key in keys]
    assert made == [1, 2, 0, 3]


def test_what_another_has_begun_is_made_last_and_never_waited_for():
    cache, made = LocalCache(10), []
    assert cache.take([0, 1, 2]) == ({}, 0)  # by a worker that then dies
    assert list(made_once(cache, [0, 1, 2], maker(made))) == [0, 10, 20]
    assert made == [1, 2, 0]


def test_a_full_cache_drops_what_was_taken_longest_ago():
    cache, made = LocalCache(2), []
    for key in (0, 1, 0, 2, 0, 1):
        assert next(made_once(cache, [key], maker(made))) == 10 * key
    assert made == [0, 1, 2, 1]


def test_a_cache_without_room_keeps_nothing():
    cache, made = LocalCache(0), []
    assert [next(made_once(cache, [1], maker(made))) for _ in range(2)] == [10, 10]
    assert made == [1, 1]
