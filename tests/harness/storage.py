"""How much a stack has stored."""


def stored_bytes(stack):
    """The size of every row, as text, in the tables that hold what tasks leave behind."""
    if stack.mode == "production":
        tables = stack.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        sums = (f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {name} t)" for (name,) in tables)
        return stack.query(f"SELECT {' + '.join(sums)}")[0][0]
    columns = stack.query(
        "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"
    )
    tables = {
        table: [f'total(length("{name}"))' for each, name in columns if each == table] for table, _ in columns
    }
    sums = (f"(SELECT {' + '.join(sizes)} FROM {table})" for table, sizes in tables.items())
    return stack.query(f"SELECT {' + '.join(sums)}")[0][0]
