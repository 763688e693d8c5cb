"""Reading and writing general file formats."""
