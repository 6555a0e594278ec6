"""The `folds` stage: each recording's role in each fold.

A fold is a list of roles, one for each of the catalog's rows in turn.
"""
