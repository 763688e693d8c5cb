"""Has PostgreSQL notice a client that left while the network was cut.

A host that is cut off closes its connections, and the server never hears of it. With the kernel's defaults each
takes one of `max_connections` for two hours more, so a few partitions would use them all up.
"""

import math
from typing import Any, Self

from django.conf import settings

from console.db.deadlines import DeadlineConnection, deadline

_MAX_PROBE_SECONDS = 60
_PROBES = 3
# Not among the connection's `options`, which PgBouncer refuses. What an administrator has set is left alone.
_SET_KEEPALIVES = """
    SELECT set_config(name, CASE name WHEN 'tcp_keepalives_count' THEN %s ELSE %s END, false) FROM pg_settings
    WHERE name IN ('tcp_keepalives_idle', 'tcp_keepalives_interval', 'tcp_keepalives_count') AND source = 'default'
"""


class KeepaliveConnection(DeadlineConnection):
    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        connection = super().connect(*args, **options)
        seconds = min(math.ceil(settings.LEASE_SECONDS), _MAX_PROBE_SECONDS)
        try:
            with deadline(settings.URGENT_CALL_SECONDS):
                connection.execute(_SET_KEEPALIVES, [str(_PROBES), str(seconds)])
                connection.commit()
        except BaseException:
            connection.close()
            raise
        return connection
