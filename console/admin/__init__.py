"""The pages. `site` holds them together; `routes` and `registry` list them."""
