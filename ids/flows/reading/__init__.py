"""The steps behind `ids.flows.read`.

`parts` finds the files; `layout`, `delimited` and `records` cut them into blocks of cells; `plan`
says what each column is for; `cells` and `times` convert a block; `gather` and `labels` join them.
"""
