"""Whatever is shared and whatever other users do, each user's reads are those of LangGraph's own store."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from console.errors import Invalid
from console.models import StoreItem
from console.protocol.store import GetItem, IndexSettings, ListNamespaces, PutItem, SearchItems, Vectors
from console.runner.storage.index import Index
from console.runner.storage.own_store import private_view
from console.store import actions, queries, rules
from tests.harness.store import store_item

labels = st.sampled_from(["a", "A", "ab"])
namespaces = st.lists(labels, min_size=1, max_size=3).map(tuple)
values = st.fixed_dictionaries(
    {
        "n": st.integers(1, 12),
        "tag": st.sampled_from(["x", "X", 'é"']),
        "in": st.fixed_dictionaries({"b": st.booleans()}),
    }
)
puts = st.builds(
    lambda *parts: PutOp(*parts), namespaces, st.sampled_from(["k", "K"]), st.none() | values | values
)
filters = st.sampled_from(
    [
        None,
        {"tag": "x"},
        {"tag": 'é"'},
        {"n": {"$gt": 2, "$lte": 10}},
        {"in": {"b": True}},
        {"no": {"$ne": 1}},
        {"no": None},
    ]
)
conditions = st.builds(
    MatchCondition,
    st.sampled_from(["prefix", "suffix"]),
    st.lists(labels | st.just("*"), max_size=2).map(tuple),
)
pages = {"limit": st.integers(0, 4), "offset": st.integers(0, 2)}
reads = st.one_of(
    st.builds(GetOp, namespaces, st.just("k")),
    st.builds(SearchOp, st.lists(labels, max_size=1).map(tuple), filters, query=st.just("5"), **pages),
    st.builds(
        ListNamespacesOp, st.lists(conditions, max_size=2).map(tuple), st.none() | st.integers(1, 2), **pages
    ),
)
histories = given(
    st.lists(puts, max_size=6),
    st.lists(st.tuples(st.sampled_from(["ana", "bo"]), puts), max_size=10),
    st.lists(reads, min_size=4, max_size=6),
)
quick = settings(
    max_examples=40,
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def embed(texts):
    return [[float(text), 1.0] for text in texts]


def new_store():
    return InMemoryStore(index={"embed": embed, "fields": ["n"], "dims": 2})


def expected(shared, written, read):
    """Of a new store with the items that are left, since LangGraph's lists a namespace that it has only looked at."""
    left = {(op.namespace, op.key): op for op in [*shared, *(op for user, op in written if user == "ana")]}
    store = new_store()
    for op in left.values():
        if op.value:
            store.batch([op])
    return comparable(store.batch([read])[0], read)


def comparable(result, read):
    """Items of equal score may come in any order."""
    if isinstance(read, SearchOp):
        return [(item.value["n"], round(item.score, 6)) for item in result]
    return result and result.value if isinstance(read, GetOp) else result


@quick
@histories
def test_the_consoles_store(requester, shared, written, asked):
    StoreItem.objects.all().delete()
    for user, op in [*((None, op) for op in shared), *written]:
        vectors = Vectors("index", embed([op.value["n"]]) if op.value else [])
        put = PutItem([*op.namespace], op.key, op.value, vectors=vectors)
        actions.write_item(
            f"user:{user or 'editor'}", requester.pk, put, rules.pack_vectors(vectors.values), shared=not user
        )
    for read in asked:
        if isinstance(read, GetOp):
            found = comparable(queries.get_item("user:ana", GetItem([*read.namespace], read.key)), read)
        elif isinstance(read, SearchOp):
            search = SearchItems(
                [*read.namespace_prefix], read.filter, read.limit, read.offset, Vectors("index", embed("5"))
            )
            found = [
                (item.value["n"], round(score, 6)) for item, score in queries.search_items("user:ana", search)
            ]
        else:
            wanted = [(side, [*path]) for side, path in read.match_conditions]
            found = queries.list_namespaces("user:ana", ListNamespaces(wanted, *read[1:]))
        assert found == expected(shared, written, read)


@quick
@histories
def test_a_graphs_own_store(shared, written, asked):
    # Without any shared item, the view is a plain store of LangGraph's.
    own, shared = new_store(), [*shared, PutOp(("ab",), "seed", {"n": 20})]
    for op in shared:
        own.batch([op])
    for user, op in written:
        private_view(own, user).batch([op])
    for read in asked:
        assert comparable(private_view(own, "ana").batch([read])[0], read) == expected(shared, written, read)


def test_a_comparison_orders_numbers_and_dates_and_skips_what_has_no_order():
    found = [
        value
        for value in (9, 10, "11", None, [12], "2026-01-01")
        if rules.matches({"v": value}, {"v": {"$gt": 9}})
    ]
    assert found == [10, "11"]
    assert rules.matches({"day": "2026-10-02"}, {"day": {"$gte": "2026-09-30"}})
    with pytest.raises(Invalid, match=r"no operator \$in"):
        rules.matches({}, {"v": {"$in": [1]}})


def test_vectors_of_a_value_that_has_changed_or_of_anothers_item_are_not_saved(requester):
    old = store_item(requester, "ana")
    new = store_item(requester, "ana", value={"text": "Likes coffee."})
    for owner, item in (("user:ana", old), ("user:bo", new)):
        actions.index_item(owner, item.pk, item.revision, "index", b"")
    assert not new.vectors.exists()
    actions.index_item("user:ana", new.pk, new.revision, "index", b"")
    assert new.vectors.exists()


@pytest.mark.parametrize(
    ("vectors", "cause"),
    [
        ([[1, 2, 3]], "dims is 2, but its embed gave 3"),
        ([[1, float("nan")]], "NaN"),
        ([], "0 vectors for 1 texts"),
    ],
)
def test_a_wrong_embedding_is_named(vectors, cause):
    index = Index(IndexSettings("./a.py:embed", 2), lambda texts: vectors)
    with pytest.raises(ValueError, match=cause):
        index.embed_items([({"a": 1}, None)], blocking=True).send(None)
