"""The keys `web` and `databases` of the file that `apply` reads."""

from console.config.schema.sections import Count, KeyVariable, Name, Removable, Section


class WebConfig(Section):
    search_url: str | None = None
    domains: list[Name] = []
    private_networks: list[Name] = []
    page_kilobytes: Count = 1


class DatabaseConfig(Removable):
    url: KeyVariable = ""
    file: str = ""
    tables: list[Name] = []
    max_rows: Count = 1
    seconds: Count = 1
