"""The one table reader: files as people save them, stacked, joined and recoded, with every row accounted for."""
