"""From a spreadsheet to queued tasks. Only the command uses it, so it is not deployed.

`files` and `workbooks` read cells, `columns` finds the header, and `rows` and `dates` make sense of
the values. `checking` does that for a file, `staging` keeps the result, and `sending` queues it.
"""
