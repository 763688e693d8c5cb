"""The web UI. `site` is the admin site; `routes` lists its views and `registry` its model admins."""
