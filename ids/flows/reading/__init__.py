"""The steps behind `ids.flows.read`.

`parts` finds the files, and `opening` those that hold flows. `layout`, `delimited`, `json_records`
and `records` cut them into blocks of cells. `choosing` finds the format, with `guessing` for an
unknown one, and `plan` says what each column is for. `cells` and `times` convert a block, and
`gather` and `labels` join the blocks.
"""
