from django.db import connection
from django.test.utils import CaptureQueriesContext


def queries_of(function, *args):
    """The SQL of each query that the call makes."""
    with CaptureQueriesContext(connection) as made:
        function(*args)
    return [query["sql"] for query in made]
