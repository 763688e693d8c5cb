"""How figures are printed."""


def ratio(what, value, limit):
    return f"{what}: {value:.2f} (at most {limit:.3g}: {'holds' if value <= limit else 'MISSED'})"


def cpu_split(used, count=1):
    """`used` is seconds for each kind of process."""
    parts = ", ".join(f"{name} {seconds / count * 1000:,.1f}" for name, seconds in used.items())
    return f"{used.total() / count * 1000:,.1f} ms ({parts})"


def storage_split(added, count=1):
    """`added` is bytes for each table."""
    largest = ", ".join(f"{table} {size / count / 1000:,.1f}" for table, size in added.most_common(4))
    return f"{added.total() / count / 1000:,.1f} kB (most in {largest})"
