"""A few made-up sites on loopback, so that the demo needs no internet. Only `up --demo` starts them."""
