"""Running folds on a Dask cluster.

``dispatch`` (in the flow's process) sends a fold to ``worker`` (in a Dask worker), which hands it to
``fold_process`` (a child that can be killed). Data and results cross the scheduler and the worker as bytes,
so neither imports a numerical library. ``rescoring`` gives such children the folds that need no fit.
"""
